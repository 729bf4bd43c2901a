package ndbridge.internal.interop.csv

import ndbridge.internal.Errors._

/** The start of a file's text. It shows which cells have quotes, which the parser hides. */
final class CsvSample(text: String, isWhole: Boolean, settings: CsvSettings) {
  private val delimiter = settings.delimiter

  // Each quoted cell becomes a 0. The last line may be cut, so it counts only if it is alone.
  private val bare = text.replaceAll("(?:\"[^\"]*+\")++", "0").takeWhile(_ != '"')
  private val lines = {
    val all = bare.split("[\r\n]+").filter(_.trim.nonEmpty).toVector
    if (isWhole || all.size < 2) all else all.init
  }

  /** Whether it is quoted as ndbridge quotes: every name and text, and no number. */
  val isQuotedAsOurs: Boolean = !bare.contains("\r") && settings.skipRows.forall(_ == 0) &&
    (!settings.header || text.startsWith("\"") && !text.startsWith("\"\"" + delimiter)) &&
    lines
      .flatMap(_.split(delimiter))
      .forall(_.matches("""|[-+\d][-+.:\w]*|nan|inf|NaT|true|false"""))

  /** Whether a space follows every delimiter, as people type them. */
  val isPadded: Boolean = (if (settings.header) lines.take(1) else lines).forall { line =>
    val cells = line.split(delimiter).drop(1)
    cells.nonEmpty && cells.forall(_.startsWith(" "))
  }

  /** Refuses a file whose delimiter or encoding is not the one in the settings. */
  def checkLayout(): Unit = for (first <- lines.headOption) {
    if (first.contains("\u0000")) CsvRows.refuseEncoding(settings)
    if (delimiter == ' ' && lines.exists(line => line.startsWith(" ") || line.contains("  ")))
      invalid("CsvOptions.delimiter is one space; Python's convert reads aligned columns")
    def isEven(cells: String => Int) = lines.forall(cells(_) == cells(first))
    def words(line: String) = line.trim.split(" +")
    val isOneColumn = !first.contains(delimiter.toString)
    val mark = ",;\t|".find { other =>
      other != delimiter && first.contains(other.toString) &&
      (isOneColumn || settings.givenDelimiter.isEmpty && isEven(_.count(_ == other)))
    }
    val isSpaced = isOneColumn && words(first).length > 1 && isEven(words(_).length) &&
      words(lines.last).exists(Spellings.isLocalNumber)
    val isOneText = isOneColumn && settings.dtypes.values.toSeq == Seq("text")
    for (other <- mark.orElse(Some(' ').filter(_ => isSpaced)) if !isOneText) {
      val shown = if (other == '\t') "'\\t'" else s"'$other'"
      invalid(
        s"its cells seem to be parted by $shown; give CsvOptions.delimiter, or skipRows if its " +
          "first line is a title, or the dtype \"text\" if it is one column"
      )
    }
  }
}
