package ndbridge.internal

import java.io.IOException
import java.nio.file.{AccessDeniedException, NoSuchFileException}

import ndbridge.{DamagedException, NdbridgeException, SchemaException, StoreException}

/** Throws errors and words their messages. Python has a built-in exception for each finer kind. */
object Errors {
  final class InvalidException(text: String) extends NdbridgeException(text)
  final class UnsupportedException(text: String) extends NdbridgeException(text)
  final class NoRowException(text: String) extends NdbridgeException(text)
  final class NoColumnException(text: String) extends SchemaException(text)
  final class NotFoundException(text: String) extends StoreException(text)
  final class DeniedException(text: String) extends StoreException(text)
  final class ExistsException(text: String) extends StoreException(text)

  def warn(message: String): Unit = java.util.logging.Logger.getLogger("ndbridge").warning(message)
  def notFound(message: String): Nothing = throw new NotFoundException(message)
  def mismatch(message: String): Nothing = throw new SchemaException(message)
  def damaged(message: String): Nothing = throw new DamagedException(message)
  def invalid(message: String): Nothing = throw new InvalidException(message)
  def unsupported(message: String): Nothing = throw new UnsupportedException(message)

  def checkRange(what: String, value: Long, low: Long, high: Long = Long.MaxValue): Unit = {
    def range = if (high == Long.MaxValue) s"at least $low" else s"from $low to $high"
    if (value < low || value > high) invalid(s"$what must be $range, found $value")
  }

  /** Quotes a user's text for a message, with control characters escaped. */
  def quoted(text: String): String =
    "'" + text.flatMap(c => if (c.isControl) f"\\x${c.toInt}%02x" else c.toString) + "'"

  /** Lists names for a message. A table may have thousands. */
  def listed(names: Iterable[String]): String =
    names.take(20).map(quoted).mkString("[", ", ", "]") +
      (if (names.size > 20) s" and ${names.size - 20} more" else "")

  def noColumn(name: String, all: Iterable[String]): Nothing =
    throw new NoColumnException(
      s"there is no column ${quoted(name)}; the columns are ${listed(all)}"
    )

  /** Puts the file or column in front of the message of an error thrown inside. */
  def about[A](subject: => String)(body: => A): A =
    try body
    catch {
      case error: NdbridgeException =>
        error.message = s"$subject: ${error.message}"
        throw error
    }

  def inColumn[A](name: String)(body: => A): A = about(s"column ${quoted(name)}")(body)

  /** Turns an IOException into a `StoreException` that says what was being done. */
  def storage[A](action: => String)(body: => A): A =
    try body
    catch {
      case cause: IOException =>
        val error = cause match {
          case _: NoSuchFileException | _: java.io.FileNotFoundException =>
            new NotFoundException(s"cannot $action: no such file or folder")
          case _: AccessDeniedException => new DeniedException(s"cannot $action: permission denied")
          case _ => new StoreException(s"cannot $action: ${cause.getMessage}")
        }
        throw error.initCause(cause)
    }
}
