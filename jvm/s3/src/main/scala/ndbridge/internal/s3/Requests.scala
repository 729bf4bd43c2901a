package ndbridge.internal.s3

import java.io.{EOFException, IOException, UncheckedIOException}
import java.util.concurrent.ThreadLocalRandom
import javax.xml.stream.XMLStreamException

import scala.annotation.tailrec
import scala.util.{Failure, Success, Try}

import ndbridge.{NdbridgeException, StoreException}
import ndbridge.internal.Errors._
import software.amazon.awssdk.services.s3.S3Client
import software.amazon.awssdk.services.s3.model.S3Exception

/** Waits out failures that may pass, and turns the others into `StoreException`s. */
final class Requests(options: S3Options) {
  private val client = options.client()
  // The end of an upload in parts may answer 200 with one of these.
  private val PassingCodes =
    Set("RequestTimeout", "InternalError", "SlowDown", "ServiceUnavailable")
  @volatile private var hasAnswered = false

  /** Sends a request with no retry, and says whether it succeeded. */
  def once(request: S3Client => Any): Boolean = Try(request(client)).isSuccess

  /** Sends a request, and retries transient failures. `action` names it in any error. */
  def apply[A](action: => String)(request: S3Client => A): A = {
    @tailrec def attempt(deadline: Option[Long], pause: Long): A = Try(request(client)) match {
      case Success(answer) =>
        hasAnswered = true
        answer
      case Failure(ours: NdbridgeException) => throw ours
      case Failure(failure) if !isTransient(failure) =>
        hasAnswered |= failure.isInstanceOf[S3Exception]
        throw toStoreException(action, failure)
      case Failure(failure) =>
        // A store that has never answered most likely has another address.
        val seconds = if (hasAnswered) options.retrySeconds else math.min(options.retrySeconds, 2)
        val end = deadline.getOrElse(System.nanoTime + seconds * 1000000000L)
        if (System.nanoTime - end >= 0) throw toStoreException(action, failure)
        Thread.sleep(ThreadLocalRandom.current.nextLong(pause / 2, pause))
        attempt(Some(end), math.min(2 * pause, 5000))
    }
    attempt(None, 100)
  }

  private def isTransient(failure: Throwable): Boolean = failure match {
    case answer: S3Exception =>
      Set(408, 409, 429, 500, 502, 503, 504)(answer.statusCode) || errorCodeOf(answer).exists(
        PassingCodes
      )
    case _: IOException | _: UncheckedIOException | _: XMLStreamException => true
    case other => other.getCause != null && isTransient(other.getCause)
  }

  private def errorCodeOf(answer: S3Exception) =
    Option(answer.awsErrorDetails).flatMap(details => Option(details.errorCode))

  // With no cause, whose text might hold a secret.
  private def toStoreException(action: String, failure: Throwable): StoreException = failure match {
    case answer: S3Exception =>
      val code = errorCodeOf(answer).fold("")(" " + _)
      val text = s"cannot $action: the store answered ${answer.statusCode}$code"
      answer.statusCode match {
        case 404 => new NotFoundException(s"$text; there is no such file or bucket")
        case 401 | 403 => new DeniedException(s"$text; access is denied")
        case 301 | 400 => new StoreException(s"$text; check the bucket's region, and the keys")
        case _ => new StoreException(text)
      }
    case other =>
      val reason = Option(other.getMessage).getOrElse(other.toString)
      new StoreException(s"cannot $action: ${options.withoutSecrets(reason)}")
  }
}

object Requests {

  /** Returns a field that every whole answer has, and fails the try if it is null. Before Java 25,
    * a cut answer seems to end cleanly, and the SDK parses an empty one as a success.
    */
  def required[A <: AnyRef](field: A): A =
    if (field == null) throw new EOFException("the answer was cut short") else field
}
