package ndbridge

import java.io.IOException
import java.nio.file.{AccessDeniedException, NoSuchFileException}

/** The base of all ndbridge errors. */
sealed abstract class NdbridgeException(private var message: String) extends RuntimeException {
  override def getMessage: String = message
}

// Python finds these names in Spark's stack traces, and raises its own error of the same name.
private[ndbridge] final class DamagedException(message: String) extends NdbridgeException(message)
private[ndbridge] final class NewerFormatException(message: String)
    extends NdbridgeException(message)
private[ndbridge] final class InvalidException(message: String) extends NdbridgeException(message)
private[ndbridge] final class UnsupportedException(message: String)
    extends NdbridgeException(message)
private[ndbridge] final class NoColumnException(message: String) extends NdbridgeException(message)
private[ndbridge] final class NoRowException(message: String) extends NdbridgeException(message)
private[ndbridge] final class ConflictException(message: String) extends NdbridgeException(message)
private[ndbridge] final class ExistsException(message: String) extends NdbridgeException(message)
private[ndbridge] sealed class StorageException(message: String) extends NdbridgeException(message)
private[ndbridge] final class NotFoundException(message: String) extends StorageException(message)
private[ndbridge] final class DeniedException(message: String) extends StorageException(message)

private[ndbridge] object NdbridgeException {
  def damaged(message: String): Nothing = throw new DamagedException(message)
  def invalid(message: String): Nothing = throw new InvalidException(message)
  def unsupported(message: String): Nothing = throw new UnsupportedException(message)

  /** A user's text, on one line and with no control characters. */
  def quoted(text: String): String =
    "'" + text.flatMap(c => if (c.isControl) f"\\x${c.toInt}%02x" else c.toString) + "'"

  def listed(names: Iterable[String]): String = names.map(quoted).mkString("[", ", ", "]")

  def noColumn(name: String, present: Iterable[String]): Nothing = throw new NoColumnException(
    s"there is no column ${quoted(name)}; the columns are ${listed(present)}"
  )

  /** Puts the file or column in front of the message of an error thrown inside. */
  def about[A](subject: => String)(body: => A): A =
    try body
    catch { case error: NdbridgeException => throw prefixed(subject, error) }

  def prefixed(subject: String, error: NdbridgeException): NdbridgeException = {
    error.message = s"$subject: ${error.message}"
    error
  }

  def column(name: String): String = s"column ${quoted(name)}"
  def inColumn[A](name: String)(body: => A): A = about(column(name))(body)

  def storage[A](action: => String)(body: => A): A =
    try body
    catch {
      case cause: IOException =>
        val error = cause match {
          case _: NoSuchFileException | _: java.io.FileNotFoundException =>
            new NotFoundException(s"cannot $action: no such file or folder")
          case _: AccessDeniedException => new DeniedException(s"cannot $action: permission denied")
          case _ => new StorageException(s"cannot $action: ${cause.getMessage}")
        }
        throw error.initCause(cause)
    }
}
