package ndbridge.internal

import scala.util.Try

import ndbridge.shaded.jackson.databind.ObjectMapper
import ndbridge.NdbridgeException

/** Carries our errors from tasks to the driver, and on to Python. The driver cannot deserialize a
  * class from a jar that was added late, and Spark Connect passes on only text. So an error
  * travels as a JSON object, behind a marker, in a plain exception.
  */
object TaskErrors {
  private val Marker = "ndbridge error "

  def kindOf(error: NdbridgeException): String =
    error.getClass.getSimpleName.stripSuffix("Exception")

  /** Runs a task's work, and rethrows any error of ours in the form that reaches the driver. */
  def send[A](body: => A): A =
    try body
    catch {
      case error: NdbridgeException =>
        val data = new ObjectMapper().createObjectNode.put("kind", kindOf(error))
        val plain = new RuntimeException(Marker + data.put("message", error.getMessage.take(1500)))
        plain.setStackTrace(error.getStackTrace)
        throw plain
    }

  /** Wraps an iterator, which does its work later, so that each call goes through `send`. */
  def sendEach[A](make: => Iterator[A]): Iterator[A] = new Iterator[A] {
    private val items = send(make)
    def hasNext: Boolean = send(items.hasNext)
    def next(): A = send(items.next())
  }

  /** Runs a Spark action, and throws the error that one of its tasks sent. */
  def receive[A](job: => A): A =
    try job
    catch {
      case failure: Exception =>
        throw Try(parseError(failure.getCause.getMessage).initCause(failure)).getOrElse(failure)
    }

  private def parseError(text: String): NdbridgeException = {
    val data = new ObjectMapper().readTree(text.stripPrefix(Marker))
    def within(owner: String): Class[_] =
      Class.forName(s"$owner${data.get("kind").textValue}Exception")
    val kind: Class[_] =
      Try[Class[_]](within("ndbridge.")).getOrElse(within(Errors.getClass.getName))
    val make = kind.asSubclass(classOf[NdbridgeException]).getConstructor(classOf[String])
    make.newInstance(data.get("message").textValue)
  }
}
