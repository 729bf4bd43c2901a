package ndbridge.spark

import scala.util.Try

import ndbridge._
import ndbridge.format.Json
import org.apache.spark.SparkException

/** Carries our errors from tasks to the driver, and on to Python. The driver cannot deserialize a
  * class from a jar that was added late, and Spark Connect passes on only text. So an error
  * travels as a JSON object, behind a marker, in a plain exception.
  */
private[spark] object TaskErrors {
  private val Marker = "ndbridge error "
  private val kinds = Map[String, String => NdbridgeException](
    "Conflict" -> (new ConflictException(_)),
    "Damaged" -> (new DamagedException(_)),
    "Denied" -> (new DeniedException(_)),
    "Exists" -> (new ExistsException(_)),
    "Invalid" -> (new InvalidException(_)),
    "NewerFormat" -> (new NewerFormatException(_)),
    "NoColumn" -> (new NoColumnException(_)),
    "NoRow" -> (new NoRowException(_)),
    "NotFound" -> (new NotFoundException(_)),
    "Storage" -> (new StorageException(_)),
    "Unsupported" -> (new UnsupportedException(_))
  )

  def send[A](body: => A): A =
    try body
    catch {
      case error: NdbridgeException =>
        val kind = error.getClass.getSimpleName.stripSuffix("Exception")
        val data = Json.obj("kind" -> kind, "message" -> error.getMessage.take(1500))
        val plain = new RuntimeException(Marker + Json.dump(data))
        plain.setStackTrace(error.getStackTrace)
        throw plain
    }

  /** The same for an iterator, which does its work later. */
  def sendEach[A](make: => Iterator[A]): Iterator[A] = new Iterator[A] {
    private val items = send(make)
    def hasNext: Boolean = send(items.hasNext)
    def next(): A = send(items.next())
  }

  def receive[A](job: => A): A =
    try job
    catch {
      case failure: SparkException =>
        throw Try(unpack(failure.getCause.getMessage).initCause(failure)).getOrElse(failure)
    }

  private def unpack(text: String): NdbridgeException = {
    val data = Json.parse(text.stripPrefix(Marker), "error")
    kinds(Json.text(data, "kind"))(Json.text(data, "message"))
  }
}
