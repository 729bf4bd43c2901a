package ndbridge.internal.dataset

import java.lang.{Double => JDouble}
import java.nio.charset.StandardCharsets.ISO_8859_1
import java.time._
import java.util.Arrays

import scala.util.Try

import ndbridge.internal.Errors._
import ndbridge.internal.arrays._

/** A filter as a user gives it. */
@SerialVersionUID(1L)
final case class Condition(column: String, operator: String, values: Seq[Any]) {
  private val sign = Map("=" -> "in", "==" -> "in", "!=" -> "not in").getOrElse(operator, operator)
  if (!Seq("in", "not in", "<", "<=", ">", ">=").contains(sign))
    invalid(s"the operator must be one of = != < <= > >= in, not in, found ${quoted(operator)}")
  if (values.size != 1 && !operator.endsWith("in"))
    invalid(s"$operator takes one value, found ${values.size}")

  def on(schema: ColumnType): Filter = {
    val found = schema(column)
    def stored(value: Any): Value = {
      def misfit = invalid(s"${quoted(String.valueOf(value))} is no value that $found can hold")
      (found.logical, value) match {
        case (_, ready: Value) => ready
        case (TextOf(TextKind.Utf8), text: String) => Words(text)
        case (TextOf(TextKind.Utf8), _) => misfit
        case (DenseOf(dtype, Seq()), _) if !dtype.isDecimal =>
          Try(number(element(value), dtype)).toOption.flatten.getOrElse(misfit)
        case _ => mismatch(s"only text, numbers and times can be filtered, found $found")
      }
    }
    Filter(column, sign, about(s"the filter on ${quoted(column)}")(values.map(stored).toVector))
  }

  private def number(source: Dense, dtype: DType): Option[Value] = {
    val cast = Cast.elements(source, if (dtype.isFloat) DType.Float64 else dtype)
    def isNaN = dtype.isFloat && JDouble.longBitsToDouble(cast.data.long(0)).isNaN
    if (source.dtype.isTime != dtype.isTime || isNaN) None
    else Some(Whole(BigInt(cast.dtype.big(cast.data, 0))))
  }

  private def element(value: Any): Dense = {
    def one(dtype: String, bits: Long) =
      Dense.flat(DType.named(dtype), Bytes.tabulate(1, 8)(_ => bits))
    value match {
      case flag: Boolean => one("int64", if (flag) 1 else 0)
      case _: Double | _: Float =>
        one("float64", JDouble.doubleToLongBits(value.asInstanceOf[Number].doubleValue))
      case number: Number =>
        val whole = new java.math.BigDecimal(number.toString).toBigIntegerExact
        if (whole.signum > 0 && whole.bitLength == 64) one("uint64", whole.longValue)
        else one("int64", whole.longValueExact)
      case date: LocalDate => one("datetime64[D]", date.toEpochDay)
      case time: Instant => one("datetime64[ns]", Duration.between(Instant.EPOCH, time).toNanos)
      case time: LocalDateTime => element(time.toInstant(ZoneOffset.UTC))
      case span: Duration => one("timedelta64[ns]", span.toNanos)
      case text: String =>
        element(
          if (text.length > 10) LocalDateTime.parse(text.replace(' ', 'T'))
          else LocalDate.parse(text)
        )
      case _ => invalid("not a number or a time")
    }
  }
}

/** A condition on one column, which no null meets. A float's value is its float64 bits. */
final case class Filter(column: String, operator: String, values: Vector[Value]) {
  private val isOrder = !operator.endsWith("in")
  private val (below, above) = (operator.startsWith("<"), operator.startsWith(">"))
  private val (equal, isNegated) = (operator.endsWith("="), operator == "not in")

  private def inOrder(sign: Int) = if (sign < 0) below else if (sign > 0) above else equal

  def holds(value: Value): Boolean =
    if (isOrder) inOrder(value.compare(values.head)) else values.contains(value) != isNegated

  /** `ends` are the least and the greatest of some partitions' values, or empty. */
  def mayHoldWithin(ends: Seq[Value]): Boolean =
    if (isOrder) ends.exists(holds)
    else ends.nonEmpty && (isNegated || values.exists(v => ends.head <= v && v <= ends.last))

  /** The schema of the rows that pass, which have no null in this column. */
  def narrowed(schema: ColumnType): ColumnType = schema.mapFields { (name, field) =>
    if (name == column) field.copy(counts = field.counts.copy(nulls = 0)) else field
  }

  def rows(node: Node): java.util.function.LongPredicate = node match {
    case Nullable(inner, valid) => rows(inner).and(valid.byte(_) != 0)
    case text: Text =>
      val wanted = values.collect { case words: Words => words.bytes }
      val set = wanted.toSet
      row => {
        val found = new String(text.row(row), ISO_8859_1)
        if (isOrder) inOrder(found.compareTo(wanted.head)) else set(found) != isNegated
      }
    case Dense(dtype, _, data) =>
      val wide = if (dtype.isFloat) DType.Float64 else dtype
      val wanted = values.collect { case Whole(n) => sortable(n.toLong, wide) }.toArray.sorted
      row => {
        val bits = dtype.long(data, row)
        if (dtype.isTime && bits == Long.MinValue) false
        else if (dtype.isFloat && JDouble.isNaN(Floats.decode(bits, dtype))) isNegated
        else if (isOrder) inOrder(java.lang.Long.compare(sortable(bits, dtype), wanted(0)))
        else (Arrays.binarySearch(wanted, sortable(bits, dtype)) >= 0) != isNegated
      }
    case _ => unsupported(s"a ${node.kind} cannot be filtered")
  }

  /** A long that sorts as the element does, with -0.0 as 0.0. */
  private def sortable(bits: Long, dtype: DType): Long =
    if (dtype.isFloat) {
      val wide = JDouble.doubleToLongBits(Floats.decode(bits, dtype) + 0.0)
      if (wide < 0) wide ^ Long.MaxValue else wide
    } else if (dtype.isUnsigned) bits ^ Long.MinValue
    else bits
}

/** The partitions of one version that conditions on its partition columns leave. */
final class Filtered(manifest: Manifest, conditions: Seq[Condition]) {
  private val filters = conditions.map(_.on(manifest.schema))
  for (filter <- filters if !manifest.partitionBy.contains(filter.column))
    invalid(s"expected a filter on a partition column, found ${quoted(filter.column)}")

  /** In the order of their rows. A write returns without reading them. */
  lazy val shards: Vector[Shard] =
    manifest.listedShards(filters).sortBy(_.partition)(Value.keyOrder)

  def narrowed(schema: ColumnType): ColumnType =
    if (filters.isEmpty) schema else NullCounts.recounted(schema, shards)
}
