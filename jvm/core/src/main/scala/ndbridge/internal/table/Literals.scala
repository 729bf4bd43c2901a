package ndbridge.internal.table

import java.lang.{Double => JDouble}
import java.lang.Double.isFinite
import java.math.{BigDecimal => JBigDecimal, RoundingMode}
import java.time._

import scala.util.Try

import ndbridge.internal.Errors._
import ndbridge.internal.arrays._

/** Places a filter's value among those that a column can store. */
object Literals {

  /** The nearest stored values. One out of range is a `Left`, which says if it is too high. */
  final case class Place(below: Either[Boolean, Value], above: Either[Boolean, Value]) {
    def exact: Option[Value] = below.toOption.filter(_ => below == above)
  }

  def place(value: Any, column: ColumnType): Place = {
    def misfit = invalid(s"${quoted(String.valueOf(value))} cannot be compared with $column")
    (column.logical, value) match {
      case (_, ready: Value) => Place(Right(ready), Right(ready))
      case (_, null | None) => invalid("null matches no row; find nulls with the operator \"is\"")
      case (TextOf(TextKind.Utf8), text: String) => place(Words(text), column)
      case (TextOf(TextKind.Utf8), _) => misfit
      case (DenseOf(dtype, Seq()), _) =>
        Try(if (dtype.isTime) placeTime(value, dtype) else placeNumber(value, dtype))
          .getOrElse(misfit)
      case _ => mismatch(s"only text, numbers and times can be compared, found $column")
    }
  }

  private def placeNumber(value: Any, dtype: DType): Place = value match {
    case flag: Boolean => placeNumber(if (flag) 1 else 0, dtype)
    case float: Float if !dtype.isDecimal => placeNumber(float.toDouble, dtype)
    // Beside a narrower float, a number is rounded as a write would round it, unless it overflows.
    case asked: Number if dtype.isFloat && dtype.size < 8 && isFinite(rounded(asked, dtype)) =>
      placeBetweenFloats(rounded(asked, dtype), rounded(asked, dtype))
    case double: Double if dtype.isFloat => placeBetweenFloats(double, double)
    case double: Double if double.isInfinite => Place(Left(double > 0), Left(double > 0))
    // Beside a decimal, 0.1 means what it spells.
    case double: Double if !dtype.isDecimal => placeNumber(new JBigDecimal(double), dtype)
    case other: Number =>
      val exact = new JBigDecimal(other.toString)
      if (!dtype.isFloat) placeAmongIntegers(exact.movePointRight(dtype.scale), 1, dtype)
      else {
        val near = exact.doubleValue
        val error =
          if (near.isInfinite) near.compare(0)
          else if (exact.scale > 0) 0
          else new JBigDecimal(near).compareTo(exact)
        placeBetweenFloats(
          if (error > 0) Math.nextDown(near) else near,
          if (error < 0) Math.nextUp(near) else near
        )
      }
    case _ => invalid("not a number")
  }

  private def rounded(number: Number, dtype: DType): Double =
    Floats.decode(Floats.encode(number.doubleValue, dtype), dtype)

  private def placeBetweenFloats(below: Double, above: Double) = {
    def stored(number: Double) = Right(Whole(BigInt(JDouble.doubleToLongBits(number))))
    Place(stored(below), stored(above))
  }

  /** Finds the stored integers next below and above `count / unit`. */
  private def placeAmongIntegers(count: JBigDecimal, unit: BigInt, dtype: DType): Place = {
    val bits = if (dtype eq DType.Bool) 1 else 8 * dtype.size
    val high =
      if (dtype.isDecimal) BigInt(10).pow(dtype.precision) - 1
      else (BigInt(1) << (if (dtype.isUnsigned) bits else bits - 1)) - 1
    val low = if (dtype.isUnsigned) BigInt(0) else if (dtype.isNumeric) -high - 1 else -high
    def rounded(mode: RoundingMode) = {
      val whole = BigInt(count.divide(new JBigDecimal(unit.bigInteger), 0, mode).toBigInteger)
      Either.cond(low <= whole && whole <= high, Whole(whole), whole > high)
    }
    Place(rounded(RoundingMode.FLOOR), rounded(RoundingMode.CEILING))
  }

  private def placeTime(value: Any, dtype: DType): Place = {
    val (unit, isMoment) = (Cast.unitOf(dtype), dtype.name.startsWith("datetime"))
    def since(seconds: Long, nanos: Int) = {
      val count = JBigDecimal.valueOf(seconds).add(JBigDecimal.valueOf(nanos.toLong, 9))
      placeAmongIntegers(count.movePointRight(18), Cast.attoseconds(unit), dtype)
    }
    value match {
      case span: Duration if !isMoment => since(span.getSeconds, span.getNano)
      case at: LocalDateTime if isMoment && Cast.months.contains(unit) =>
        val month = 12L * (at.getYear - 1970) + at.getMonthValue - 1
        val isLater = at != at.toLocalDate.withDayOfMonth(1).atStartOfDay
        placeAmongIntegers(
          JBigDecimal.valueOf(2 * month + (if (isLater) 1 else 0)),
          Cast.months(unit) * 2,
          dtype
        )
      case at: LocalDateTime if isMoment => since(at.toEpochSecond(ZoneOffset.UTC), at.getNano)
      case at: Instant => placeTime(LocalDateTime.ofInstant(at, ZoneOffset.UTC), dtype)
      case date: LocalDate => placeTime(date.atStartOfDay, dtype)
      case at: OffsetDateTime => placeTime(at.toInstant, dtype)
      case at: ZonedDateTime => placeTime(at.toInstant, dtype)
      case text: String if text.drop(16).exists("Z+-".contains(_)) =>
        placeTime(OffsetDateTime.parse(text.replace(' ', 'T')), dtype)
      case text: String if text.length > 10 =>
        placeTime(LocalDateTime.parse(text.replace(' ', 'T')), dtype)
      case text: String => placeTime(LocalDate.parse(text), dtype)
      case _ => invalid("not a time")
    }
  }
}
