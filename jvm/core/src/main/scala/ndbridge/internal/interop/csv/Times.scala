package ndbridge.internal.interop.csv

import java.time.{DateTimeException, LocalDate, LocalDateTime, ZoneOffset}
import java.time.format.DateTimeFormatter.ISO_LOCAL_DATE_TIME

import ndbridge.internal.Errors._
import ndbridge.internal.arrays.DType

/** Parses and formats dates and times as ISO 8601, with no zone. */
final class Times(asked: DType) {

  /** The nearest type that java.time can count in. Callers cast to it and from it. */
  val dtype: DType = DType.named(asked.name.drop(11).init match {
    case "Y" | "M" | "W" | "D" => "datetime64[D]"
    case "h" | "m" => "datetime64[s]"
    case "ps" | "fs" | "as" => "datetime64[ns]"
    case _ => asked.name
  })

  private val isDays = dtype.name.endsWith("[D]")
  private val nanos = Seq("[ns]" -> 1L, "[us]" -> 1000L, "[ms]" -> 1000000L)
    .collectFirst { case (unit, count) if dtype.name.endsWith(unit) => count }
    .getOrElse(1000000000L)
  private val perSecond = 1000000000L / nanos

  def format(value: Long): String =
    try
      if (value == Long.MinValue) "NaT"
      else if (isDays) LocalDate.ofEpochDay(value).toString
      else {
        val (seconds, rest) = (Math.floorDiv(value, perSecond), Math.floorMod(value, perSecond))
        ISO_LOCAL_DATE_TIME.format(
          LocalDateTime.ofEpochSecond(seconds, (rest * nanos).toInt, ZoneOffset.UTC)
        )
      }
    catch { case _: DateTimeException => invalid(s"the value $value of $dtype has no date") }

  def parse(cell: String): Long = {
    def refuse() = invalid(
      s"expected an ISO 8601 time with no zone that $dtype holds, found ${quoted(cell.take(60))}"
    )
    try
      if (cell == "NaT") Long.MinValue
      else if (isDays) LocalDate.parse(cell).toEpochDay
      else {
        val time =
          LocalDateTime.parse(if (cell.contains(":")) cell.replace(' ', 'T') else cell + "T00:00")
        if (time.getNano % nanos != 0) refuse()
        val seconds = time.toEpochSecond(ZoneOffset.UTC)
        val carry = if (seconds < 0) 1 else 0 // or the earliest times would overflow on the way
        Math.addExact(
          Math.multiplyExact(seconds + carry, perSecond),
          time.getNano / nanos - carry * perSecond
        )
      }
    catch { case _: DateTimeException | _: ArithmeticException => refuse() }
  }
}
