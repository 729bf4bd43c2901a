package ndbridge.internal.interop.csv

import java.math.{BigDecimal, BigInteger}
import java.nio.charset.StandardCharsets.UTF_8

import ndbridge.internal.Errors._
import ndbridge.internal.arrays._

/** One column. `observe` sees all its cells, which decide its type, and `add` then parses them. */
final class Column(val name: String, asked: Option[String], settings: CsvSettings) {
  private var cells, numbers, localNumbers, booleans, integers, textBytes = 0L
  private var isZeroPadded, isPastInt64, isPastUInt64 = false
  private var word, longInteger = Option.empty[(Long, String)] // the first, with its line
  private var codes = Set.empty[String] // a few of the cells that have a letter
  private val (data, offsets, valid) = (new BytesBuilder, new BytesBuilder, new BytesBuilder)

  def isEmpty: Boolean = cells == 0

  def observe(raw: String, line: Long): Unit = {
    if (raw != null) textBytes += raw.length
    val cell = normalized(raw)
    if (cell != null) {
      cells += 1
      if (isInteger(cell)) observeInteger(cell, line)
      else if (Spellings.isNumber(cell)) numbers += 1
      else {
        textBytes += raw.getBytes(UTF_8).length - raw.length
        if (word.isEmpty) word = Some(line -> raw.trim.take(60))
        if (Spellings.isBoolean(cell)) booleans += 1
        else if (Spellings.isLocalNumber(raw.trim)) localNumbers += 1
        else if (codes.size < Column.EnoughCodes && cell.exists(_.isLetter)) codes += cell
      }
    }
  }

  /** Estimates the bytes that the column will take. */
  def size(rows: Long): Double = 9.0 * rows + (if (dtype.isEmpty) textBytes else 0)

  private val wanted = asked.filter(_ != "text").map(DType.named)
  private val times = wanted.filter(_.isTime).map(new Times(_))

  /** The type that the cells are parsed as, before any cast, or None for text. */
  private lazy val dtype: Option[DType] = {
    val isWhole = cells > 0 && integers == cells
    if (asked.contains("text") || times.nonEmpty) times.map(_.dtype)
    else if (cells > 0 && booleans == cells) Some(DType.Bool)
    else if (
      word.nonEmpty && (asked.nonEmpty || 2 * (numbers + localNumbers) >= cells && !hasCodes)
    ) notNumber()
    else if (word.nonEmpty || isWhole && isZeroPadded && asked.isEmpty) None // 007 is a code
    else if (isWhole && !isPastInt64) Some(DType.Int64)
    else if (wanted.nonEmpty)
      wanted.map(to => if (to.isFloat && to.size == 2) DType.Float64 else to)
    else if (isWhole && !isPastUInt64) Some(DType.UInt64)
    else {
      for ((line, cell) <- longInteger)
        invalid(
          s"line $line: float64 would round $cell; give a CsvOptions.dtype, such as ${"\"text\""}"
        )
      Some(DType.Float64)
    }
  }

  /** Whether its words are too many to be marks of a missing value, or slips of the hand. */
  private def hasCodes = codes.size >= Column.EnoughCodes || codes.count(_.exists(_.isDigit)) > 1

  def add(raw: String, unescapeFormula: String => String): Unit = dtype match {
    case None =>
      val isPresent = raw != null && !settings.nulls(raw)
      val bytes = if (isPresent) Text.utf8(unescapeFormula(raw)) else Array.emptyByteArray
      offsets.long(data.size)
      data.append(bytes, 0, bytes.length)
      valid.integer(if (isPresent) 1 else 0, 1)
    case Some(to) =>
      val cell = normalized(raw)
      if (cell == null) data.zeros(to.size.toLong) else parse(cell, to)
      valid.integer(if (cell == null) 0 else 1, 1)
  }

  def result(): Node = {
    offsets.long(data.size)
    val values = dtype.fold[Node](Text(TextKind.Utf8, offsets.result(), data.result())) { parsed =>
      Cast.elements(Dense.flat(parsed, data.result()), wanted.getOrElse(parsed))
    }
    val masked = Nullable(values, valid.result())
    if (masked.nulls == 0) values else masked
  }

  /** Trims the cell and makes its decimal mark a point. Gives null if it is missing. */
  private def normalized(raw: String): String = {
    val cell = if (raw == null) "" else raw.trim
    if (Spellings.Missing(cell) || settings.nulls(cell)) null
    else if (settings.decimal == '.' || times.nonEmpty) cell
    else cell.replace('.', '_').replace(',', '.') // a point among decimal commas is no number
  }

  private def isInteger(cell: String): Boolean = {
    val start = if (cell.charAt(0) == '-' || cell.charAt(0) == '+') 1 else 0
    var at = start
    while (at < cell.length && cell.charAt(at) >= '0' && cell.charAt(at) <= '9') at += 1
    at == cell.length && at > start && cell != "-0" // only a float keeps that sign
  }

  private def observeInteger(cell: String, line: Long): Unit = {
    numbers += 1
    integers += 1
    isZeroPadded ||= cell.length > 1 && cell.charAt(0) == '0'
    isPastUInt64 ||= cell.charAt(0) == '-'
    if (cell.length > 15) {
      val value = new BigInteger(cell.take(Column.MaxDigits))
      isPastInt64 ||= value.bitLength > 63 || cell.length > Column.MaxDigits
      isPastUInt64 ||= value.bitLength > 64 || cell.length > Column.MaxDigits
      if (longInteger.isEmpty && value.abs.compareTo(Column.LastExact) > 0)
        longInteger = Some(line -> cell.take(60))
    }
  }

  private def parse(cell: String, to: DType): Unit = {
    def refuse() = invalid(s"the value ${cell.take(60)} does not fit in $to")
    if (to.isTime) data.long(times.get.parse(cell))
    else if (booleans > 0) data.integer(if (cell.length == 4) 1 else 0, 1)
    else if (to.isFloat) {
      val last = Character.toLowerCase(cell.charAt(cell.length - 1))
      val value =
        if (last == 'n') Double.NaN
        else if (last == 'f' || last == 'y') (if (cell.charAt(0) == '-') -1 else 1) / 0.0
        else if (to.size == 4) java.lang.Float.parseFloat(cell).toDouble
        else java.lang.Double.parseDouble(cell)
      if (java.lang.Double.isInfinite(value) && last <= '9') refuse()
      data.integer(Floats.encode(value, to), to.size)
    } else if (integers == cells && !isPastInt64) data.long(java.lang.Long.parseLong(cell))
    else {
      val value =
        try if (cell.length > Column.MaxDigits) refuse() else new BigDecimal(cell)
        catch { case _: NumberFormatException => refuse() }
      if (math.abs(value.scale.toLong) > Column.MaxDigits) refuse()
      Cast.putDecimal(value, to, data)
    }
  }

  private def notNumber(): Nothing = {
    val (line, cell) = word.get
    val advice =
      if (Spellings.isLocalNumber(cell))
        s"numbers have the decimal mark '${settings.decimal}', a plain minus and no grouped " +
          "thousands; see CsvOptions.decimal"
      else "name a missing value in CsvOptions.nulls; for a title or names see skipRows and header"
    invalid(
      s"line $line: expected a number, found ${quoted(cell)}; $advice, " +
        "or give the dtype \"text\""
    )
  }
}

private object Column {
  val EnoughCodes = 4
  val MaxDigits = 400 // longer numbers would be slow to refuse
  val LastExact: BigInteger = BigInteger.ONE.shiftLeft(53)
}
