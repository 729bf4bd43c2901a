package ndbridge.spark

import ndbridge.NdbridgeException
import org.apache.spark.SparkException

/** Carries our errors from tasks to the driver as text. The driver cannot deserialize a class from
  * a jar that was added late, and would report only "UnknownReason".
  */
private[spark] object TaskErrors {
  private val Ours = """(ndbridge\.\w+Exception): (.*)""".r

  def send[A](body: => A): A =
    try body
    catch {
      case error: NdbridgeException =>
        val plain = new RuntimeException(error.toString)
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
        throw Option(failure.getCause)
          .map(_.getMessage)
          .collect { case Ours(name, message) =>
            val constructor = Class
              .forName(name)
              .asSubclass(classOf[NdbridgeException])
              .getConstructor(classOf[String])
            constructor.newInstance(message).initCause(failure)
          }
          .getOrElse(failure)
    }
}
