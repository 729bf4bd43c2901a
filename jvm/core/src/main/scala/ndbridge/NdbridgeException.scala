package ndbridge

/** The base of all ndbridge errors, which are unchecked. A bad argument or an unsupported type has
  * no public class of its own.
  * {{{
  * try NdDataset.open("train")
  * catch { case error: NdbridgeException => println(error.getMessage) }
  * }}}
  */
abstract class NdbridgeException private[ndbridge] (private[ndbridge] var message: String)
    extends RuntimeException {

  /** What went wrong, behind the file or the column that it concerns. */
  override def getMessage: String = message
}

/** Types, widths, columns, feature order or labels do not fit, or there is no such column. */
class SchemaException(text: String) extends NdbridgeException(text)

/** Stored bytes break the rules of their format. */
final class DamagedException(text: String) extends NdbridgeException(text)

/** Another commit stands in the way of this one. */
final class ConflictException(text: String) extends NdbridgeException(text)

/** Stored bytes need a later release. */
final class NewerFormatException(text: String) extends NdbridgeException(text)

/** A store failed or denied access, or a path is missing or already taken. */
class StoreException(text: String) extends NdbridgeException(text)
