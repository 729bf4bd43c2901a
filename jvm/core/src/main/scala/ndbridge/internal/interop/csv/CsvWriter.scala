package ndbridge.internal.interop.csv

import java.io.{OutputStream, OutputStreamWriter}
import java.lang.{StringBuilder => Line}
import java.math.BigDecimal
import java.nio.ByteBuffer
import java.nio.charset.CharacterCodingException
import java.nio.charset.StandardCharsets.UTF_8

import ndbridge.internal.Errors._
import ndbridge.internal.arrays._
import ndbridge.internal.format.Disk
import org.apache.commons.csv.{CSVFormat, QuoteMode}

/** Writes CSV as Python does: names and text in quotes, and a null as an empty cell. */
final class CsvWriter(table: Struct, settings: CsvSettings) {
  private val taken = CsvSettings(settings.givenDelimiter, settings.givenHeader, settings.encoding)
  if (settings != taken.copy(escapeFormulas = settings.escapeFormulas))
    invalid("of the CsvOptions, saving takes only delimiter, header, encoding and escapeFormulas")
  if (!settings.encoding.canEncode) unsupported(s"Java cannot write ${settings.encoding}")

  private val format = CSVFormat.RFC4180.builder.setQuoteMode(QuoteMode.ALL).build
  private val line = new Line

  /** A column's header names, its validity, and a function that prints one of its elements. */
  private class Cells(val names: Seq[String], val valid: Bytes, val add: Long => Unit) {
    val width: Long = names.size.toLong
  }

  private val columns = table.fields.toArray.map { case (name, node) =>
    def cells(names: Seq[String], add: Long => Unit) = new Cells(names, Nulls.valid(node), add)
    inColumn(name)(Nulls.inner(node) match {
      case _ if settings.delimiter == ' ' && hasNulls(node) =>
        invalid("between spaces a null cannot be seen; give another CsvOptions.delimiter")
      case dense @ Dense(_, Seq(_), _) => cells(Seq(name), element(dense, node))
      case dense @ Dense(_, Seq(_, width), _) if width > 0 =>
        cells((0L until width).map(i => s"$name[$i]"), element(dense, node))
      case dense: Dense =>
        unsupported(s"CSV would lose the shape ${Layouts.shown(dense.shape.tail)}; flatten it")
      case text: Text if text.content == TextKind.Utf8 =>
        val decoder = UTF_8.newDecoder
        cells(Seq(name), row => quote(decoder.decode(ByteBuffer.wrap(text.row(row))).toString))
      case other =>
        unsupported(
          s"CSV holds dense numbers, times and text, found ${other.kind}; NdFile holds anything"
        )
    })
  }
  Trees.dict(
    columns.toVector.flatMap(_.names).map(_ -> table)
  ) // refuses `x[0]` beside a vector `x`

  // Readers skip a row with nothing in it. Among numbers, "" is a null too.
  private val startsWithText = Nulls.inner(table.fields.head._2).isInstanceOf[Text]
  if (table.fields.size == 1 && startsWithText && hasNulls(table.fields.head._2))
    invalid("in CSV of one text column, a null would be a blank line; add a column")

  def write(stream: OutputStream): Unit =
    try
      Disk.using(new OutputStreamWriter(stream, settings.encoding.newEncoder)) { out =>
        def endLine(): Unit = {
          line.setCharAt(line.length - 1, '\n')
          out.append(line)
          line.setLength(0)
        }
        if (settings.header) {
          for (column <- columns; name <- column.names) {
            quote(name)
            line.append(settings.delimiter)
          }
          endLine()
        }
        val width = columns.map(_.width).sum
        Bytes.times(table.rows) { row =>
          for (column <- columns) Bytes.times(column.width) { i =>
            if (column.valid.byte(row) != 0) column.add(row * column.width + i)
            line.append(settings.delimiter)
          }
          if (line.length == width && !startsWithText && (width == 1 || !settings.header))
            line.insert(0, "\"\"")
          endLine()
        }
      }
    catch {
      case _: CharacterCodingException =>
        invalid(s"a text cannot be written in ${settings.encoding}; see CsvOptions.encoding")
    }

  private def hasNulls(node: Node) = node match {
    case nullable: Nullable => nullable.nulls > 0
    case _ => false
  }

  private def quote(text: String): Unit = {
    val escapes = settings.escapeFormulas.getOrElse(true)
    format.print(if (escapes) Spellings.escapeFormula(text) else text, line, true)
  }

  private def element(dense: Dense, column: Node): Long => Unit = {
    val (dtype, data) = (dense.dtype, dense.data)
    if (dtype.name.startsWith("timedelta"))
      unsupported("CSV would lose the unit of a timedelta; cast it to int64")
    else if (dtype.isTime) {
      val times = new Times(dtype)
      val counts = Layouts.stack(Nulls.inner(Cast(column, times.dtype))).data
      if (settings.delimiter == ':') i => quote(times.format(counts.long(i)))
      else i => line.append(times.format(counts.long(i)))
    } else if (dtype.isDecimal)
      i => line.append(new BigDecimal(dtype.big(data, i), dtype.scale).toPlainString)
    else if (dtype == DType.Bool) i => line.append(data.byte(i) != 0)
    else if (dtype == DType.UInt64) i => line.append(java.lang.Long.toUnsignedString(data.long(i)))
    else if (!dtype.isFloat) i => line.append(dtype.long(data, i))
    else { i =>
      val value = Floats.decode(dtype.long(data, i), dtype)
      if (java.lang.Double.isNaN(value)) line.append("nan")
      else if (java.lang.Double.isInfinite(value)) line.append(if (value < 0) "-inf" else "inf")
      else if (dtype.size == 8) line.append(value)
      else line.append(value.toFloat)
    }
  }
}
