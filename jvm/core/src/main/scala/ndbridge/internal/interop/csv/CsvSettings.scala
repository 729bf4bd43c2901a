package ndbridge.internal.interop.csv

import java.nio.charset.{Charset, StandardCharsets}

import ndbridge.internal.Errors._

/** The values of `CsvOptions`. One that was not given is checked against the file. */
final case class CsvSettings(
    givenDelimiter: Option[Char] = None,
    givenHeader: Option[Boolean] = None,
    encoding: Charset = StandardCharsets.UTF_8,
    decimal: Char = '.',
    skipRows: Option[Int] = None,
    nulls: Set[String] = Set.empty,
    dtypes: Map[String, String] = Map.empty,
    escapeFormulas: Option[Boolean] = None
) {
  val delimiter: Char = givenDelimiter.getOrElse(',')
  val header: Boolean = givenHeader.getOrElse(true)

  if (delimiter > 127 || delimiter.isLetterOrDigit || "\"\r\n.+-".contains(delimiter.toString))
    invalid(s"${quoted(delimiter.toString)} cannot be the delimiter")
  if (decimal != '.' && decimal != ',') invalid("the decimal mark must be a point or a comma")
  if (skipRows.exists(_ < 0)) invalid("skipRows cannot be negative")
  for (dtype <- dtypes.values if dtype == "bytes" || dtype.startsWith("timedelta"))
    unsupported(s"CSV holds numbers, dates, times and text, and no $dtype")
}
