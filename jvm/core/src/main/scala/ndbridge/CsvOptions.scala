package ndbridge

import java.nio.charset.Charset

import scala.annotation.varargs
import scala.util.Try

import ndbridge.internal.Errors._
import ndbridge.internal.interop.csv.CsvSettings

/** The options of [[CsvFile]]. They are immutable: each method returns a changed copy, and throws
  * an [[NdbridgeException]] for a value that CSV cannot use. Saving takes only `delimiter`,
  * `header`, `encoding` and `escapeFormulas`.
  * {{{
  * val options = new CsvOptions().delimiter(';').decimal(',').dtype("price", "float32")
  * val table = CsvFile.load("prices.csv", options)
  * }}}
  */
final class CsvOptions private (private[ndbridge] val settings: CsvSettings) {

  /** The defaults. */
  def this() = this(CsvSettings())

  /** The character between cells; by default a comma. */
  def delimiter(delimiter: Char): CsvOptions =
    new CsvOptions(settings.copy(givenDelimiter = Some(delimiter)))

  /** Whether the first row holds the names, as it does by default. */
  def header(header: Boolean): CsvOptions = new CsvOptions(
    settings.copy(givenHeader = Some(header))
  )

  /** One of Java's names, such as "windows-1252"; by default "UTF-8". A byte-order mark wins. */
  def encoding(name: String): CsvOptions = {
    val charset = Try(Charset.forName(name)).getOrElse(invalid(s"${quoted(name)} is no encoding"))
    new CsvOptions(settings.copy(encoding = charset))
  }

  /** The decimal mark: a point (the default) or a comma. */
  def decimal(mark: Char): CsvOptions = new CsvOptions(settings.copy(decimal = mark))

  /** Whether text that a spreadsheet would run has a `'` in front, which loading takes off. By
    * default it has, and a text such as `'-1'`, which could be read either way, is refused.
    */
  def escapeFormulas(escapes: Boolean): CsvOptions =
    new CsvOptions(settings.copy(escapeFormulas = Some(escapes)))

  /** The number of lines above the table; by default none. */
  def skipRows(lines: Int): CsvOptions = new CsvOptions(settings.copy(skipRows = Some(lines)))

  /** More words that mean a missing value. An empty cell always does, and among numbers so do such
    * words as `NA` and `null`.
    */
  @varargs def nulls(words: String*): CsvOptions =
    new CsvOptions(settings.copy(nulls = settings.nulls ++ words))

  /** The type of a column or a vector, in place of the one that its cells suggest. */
  def dtype(column: String, dtype: ElementType): CsvOptions =
    new CsvOptions(settings.copy(dtypes = settings.dtypes + (column -> dtype.name)))

  /** As `dtype(column, ElementType.of(dtype))`. */
  def dtype(column: String, dtype: String): CsvOptions = this.dtype(column, ElementType.of(dtype))
}
