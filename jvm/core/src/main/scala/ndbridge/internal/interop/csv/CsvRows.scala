package ndbridge.internal.interop.csv

import java.io.{BufferedReader, IOException, InputStream, InputStreamReader, UncheckedIOException}
import java.nio.charset.{CharacterCodingException, Charset}

import ndbridge.internal.Errors._
import ndbridge.internal.interop.{CountingStream, Input}
import org.apache.commons.csv.{CSVFormat, CSVRecord, QuoteMode}

/** One pass over a file's rows, which are equally wide. An empty cell with no quotes is null. */
final class CsvRows private (stream: InputStream, settings: CsvSettings) {
  private var rowStart = 0L
  private var linesRead = 0L
  private val counted = new CountingStream(
    stream,
    total =>
      if (total - rowStart > CsvRows.MaxBytes)
        invalid(
          s"line ${linesRead + 1} starts a row that is over the limit of ${CsvRows.MaxBytes} bytes, " +
            "which is a hundredth of the heap; a quote may not be closed"
        )
  )
  private val text = new BufferedReader(
    new InputStreamReader(counted, settings.encoding.newDecoder)
  )

  text.mark(1)
  if (text.read() != 0xfeff) text.reset()
  while (linesRead < settings.skipRows.getOrElse(0) && text.readLine() != null)
    advanceTo(linesRead + 1)
  private val skipped = linesRead

  private val head = {
    val chars = java.nio.CharBuffer.allocate(1 << 16)
    text.mark(chars.capacity + 1)
    while (chars.hasRemaining && text.read(chars) >= 0) {}
    text.reset()
    new CsvSample(new String(chars.array, 0, chars.position()), chars.hasRemaining, settings)
  }
  head.checkLayout()

  private val parser = CSVFormat.RFC4180.builder
    .setDelimiter(settings.delimiter)
    .setQuoteMode(QuoteMode.ALL_NON_NULL)
    .setIgnoreSurroundingSpaces(head.isPadded)
    .build
    .parse(text)
  private val records = parser.iterator

  /** The line at which the row last read starts. */
  var line = 0L

  /** The first row that is not blank, whether it holds names or data. */
  val first: Array[String] = Iterator
    .continually(next())
    .find(row => row == null || !isBlank(row))
    .flatMap(Option(_))
    .getOrElse(invalid("it has no rows"))
  private val firstLine = line

  def columnName(cell: String): String =
    if (head.isQuotedAsOurs) unescapeFormula(cell) else cell.trim
  def unescapeFormula(text: String): String =
    if (!head.isQuotedAsOurs || settings.escapeFormulas.contains(false)) text
    else if (settings.escapeFormulas.isEmpty && Spellings.isInSingleQuotes(text))
      invalid(
        "a text in single quotes may start with our mark on a formula; " +
          "escapeFormulas(true) takes the first quote off, and false keeps it"
      )
    else Spellings.unescapeFormula(text)

  /** Passes each row of data to `use`, and counts the empty rows at the end that it left out. */
  def foreach(use: Array[String] => Unit): Long = {
    val (width, empty) = (first.length, new Array[String](first.length))
    var (held, blankLine) = (0L, 0L)
    def release(): Unit = while (held > 0) {
      use(empty)
      held -= 1
    }
    var row = if (settings.header) next() else first
    while (row != null) {
      if (isBlank(row)) {
        if (width == 1 && settings.nulls("")) use(empty)
        else if (width == 1 && blankLine == 0) blankLine = line
      } else if (row.length != width) refuseUnevenRow(row)
      else if (blankLine > 0)
        invalid(
          s"line $blankLine is blank, which in a file of one column may be a missing value; " +
            "remove it, or give CsvOptions.nulls(\"\")"
        )
      else if (row.forall(_ == null)) held += 1 // spreadsheets leave these below a table
      else {
        release()
        use(row)
      }
      row = next()
    }
    if (head.isQuotedAsOurs && settings.header) release()
    held
  }

  // Spaces alone are blank, except in our own files, where they have quotes and are text.
  private def isBlank(row: Array[String]) =
    row.length == 1 && (row(0) == null || !head.isQuotedAsOurs && row(0).nonEmpty && row(
      0
    ).trim.isEmpty)

  private def refuseUnevenRow(row: Array[String]): Nothing = {
    val commas =
      if (settings.delimiter == ',' && row.length > first.length) " A decimal comma needs quotes."
      else ""
    invalid(
      s"line $line has ${row.length} cell(s), and line $firstLine has ${first.length}; give " +
        s"CsvOptions.skipRows if a title stands above the table, or else see delimiter.$commas"
    )
  }

  private def next(): Array[String] = {
    line = linesRead + 1
    val record: CSVRecord =
      try if (records.hasNext) records.next() else null
      catch {
        case failure: UncheckedIOException if CsvRows.isFromParser(failure.getCause) =>
          damaged(
            s"line $line: a quote is never closed, or text follows it; a quote within quotes " +
              "must be doubled, and not follow a backslash. Else see CsvOptions.delimiter"
          )
        case failure: UncheckedIOException => throw failure.getCause
      }
    advanceTo(skipped + parser.getCurrentLineNumber)
    if (record == null) null else record.values
  }

  private def advanceTo(lines: Long): Unit = {
    linesRead = lines
    rowStart = counted.total
  }
}

object CsvRows {

  /** The limit of a row's size. The parser's objects can take thirty times as much. */
  private val MaxBytes = math.min(Runtime.getRuntime.maxMemory / 100, 1L << 30)

  private val ByteOrderMarks = Seq("UTF-32LE", "UTF-32BE", "UTF-16LE", "UTF-16BE", "UTF-8")
    .map(Charset.forName)
    .map(charset => charset -> 0xfeff.toChar.toString.getBytes(charset))

  /** Opens the rows in the encoding of the file's byte-order mark, or else that of the options. */
  def read[A](input: Input, options: CsvSettings)(use: CsvRows => A): A = input.unpacked(None) {
    raw =>
      val in = Input.buffered(raw)
      val head = Input.peek(in, 4)
      val marked = ByteOrderMarks.collectFirst { case (set, mark) if head.startsWith(mark) => set }
      val settings = options.copy(encoding = marked.getOrElse(options.encoding))
      try use(new CsvRows(in, settings))
      catch { case _: CharacterCodingException => refuseEncoding(settings) }
  }

  def refuseEncoding(settings: CsvSettings): Nothing = invalid(
    s"it is not text in ${settings.encoding}; give CsvOptions.encoding, such as " +
      "\"windows-1252\" or \"UTF-16LE\""
  )

  // The library gives bad quotes no class of their own.
  private def isFromParser(failure: IOException) =
    String.valueOf(failure.getMessage).contains("encapsulated token")
}
