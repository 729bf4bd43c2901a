package ndbridge.internal.table

import java.lang.{Double => JDouble}
import java.nio.charset.StandardCharsets.ISO_8859_1
import java.util.Arrays
import java.util.function.LongPredicate

import ndbridge.internal.Errors._
import ndbridge.internal.arrays._

/** A condition on a column. Nulls and NaT meet only "is". Floats are held as float64 bits. */
final case class Filter(
    column: String,
    operator: String,
    values: Vector[Value],
    orNull: Boolean = false
) {
  private val (isOrder, isAboutNulls) = ("<>".contains(operator.head), operator.startsWith("is"))
  private val (below, above) = (operator.startsWith("<"), operator.startsWith(">"))
  private val (equal, isNegated) = (operator.endsWith("="), operator.contains("not"))
  private val wantsNulls = operator == "is"

  private def acceptsSign(sign: Int) = if (sign < 0) below else if (sign > 0) above else equal

  def holds(value: Value): Boolean =
    if (isOrder) acceptsSign(value.compare(values.head)) else values.contains(value) != isNegated

  def holdsFor(partition: Option[Value]): Boolean = partition.fold(wantsNulls)(holds)

  /** Whether a partition may pass, given the least and the greatest of some values, or none. */
  def mayHoldWithin(ends: Seq[Value]): Boolean =
    if (isOrder) ends.exists(holds)
    else
      wantsNulls ||
      ends.nonEmpty && (isNegated || values.exists(v => ends.head <= v && v <= ends.last))

  /** The schema of the rows that pass. */
  def narrowed(schema: ColumnType): ColumnType = schema.mapFields { (name, field) =>
    if (name != column || wantsNulls || orNull) field
    else field.copy(counts = field.counts.copy(nulls = 0))
  }

  def rows(node: Node): LongPredicate = {
    val present = Nulls.hasValue(node)
    if (wantsNulls) present.negate
    else if (isAboutNulls) present
    else {
      val passes = present.and(comparisonOn(Nulls.inner(node)))
      node match {
        case Nullable(_, valid) if orNull => passes.or(valid.byte(_) == 0)
        case _ => passes
      }
    }
  }

  private def comparisonOn(node: Node): LongPredicate = node match {
    case text: Text =>
      val wanted = values.collect { case words: Words => words.bytes }
      val set = wanted.toSet
      row => {
        val found = new String(text.row(row), ISO_8859_1)
        if (isOrder) acceptsSign(found.compareTo(wanted.head)) else set(found) != isNegated
      }
    case Dense(dtype, _, data) if dtype.size > 8 => row => holds(Whole(dtype.big(data, row)))
    case Dense(dtype, _, data) =>
      val wide = if (dtype.isFloat) DType.Float64 else dtype
      val wanted = values.collect { case Whole(n) => sortable(n.toLong, wide) }.toArray.sorted
      row => {
        val bits = dtype.long(data, row)
        if (isOrder && dtype.isFloat && JDouble.isNaN(Floats.decode(bits, dtype))) false
        else if (isOrder) acceptsSign(java.lang.Long.compare(sortable(bits, dtype), wanted(0)))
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

object Filter {

  /** Makes the filter for a condition. Spark's fields in `described` tell how to compare text. */
  def of(condition: Condition, schema: ColumnType, described: => ColumnType): Filter = {
    import condition.{column, sign}
    lazy val length =
      about(s"the filter on ${quoted(column)}")(SparkFields.paddedLength(described(column)))
    // Spark pads the values of a char column, and other writers do not.
    val values = condition.values.flatMap {
      case text: String if schema(column).logical == TextOf(TextKind.Utf8) && length > 0 =>
        val bare = text.replaceAll(" +$", "")
        val padded = bare + " " * (length - bare.codePointCount(0, bare.length))
        if (sign.endsWith("in")) Seq(padded, bare) else Seq(padded)
      case other => Seq(other)
    }
    stored(Condition(column, sign, values), schema).copy(orNull = condition.orNull)
  }

  /** A filter with the same outcome, whose values the column can hold. Text goes by its bytes. */
  def stored(condition: Condition, schema: ColumnType): Filter = {
    import condition.{column, sign, values}
    val found = schema(column)
    if (sign.startsWith("is")) Filter(column, sign, Vector.empty)
    else {
      val places = about(s"the filter on ${quoted(column)}")(values.map(Literals.place(_, found)))
      if (
        !sign.endsWith("in") && values
          .exists(_.toString == "NaN") && found.logical != TextOf(TextKind.Utf8)
      )
        invalid("NaN is neither less nor greater than a number; find it with =")
      if (sign.endsWith("in")) Filter(column, sign, places.flatMap(_.exact).toVector)
      else
        (if (sign == "<=" || sign == ">") places.head.below else places.head.above) match {
          case Right(bound) => Filter(column, sign, Vector(bound))
          case Left(isTooHigh) =>
            Filter(column, if (isTooHigh == sign.startsWith("<")) "is not" else "in", Vector.empty)
        }
    }
  }
}

/** The partitions of one version that conditions on its partition columns leave. */
final class Filtered(manifest: Manifest, conditions: Seq[Condition]) {
  private val filters = conditions.map(Filter.of(_, manifest.schema, manifest.described))
  for (filter <- filters if !manifest.partitionBy.contains(filter.column))
    invalid(s"expected a filter on a partition column, found ${quoted(filter.column)}")

  /** The shards that pass, in row order. It is lazy, so that a write need not read them. */
  lazy val shards: Vector[Shard] =
    manifest.listedShards(filters).sortBy(_.partition)(Value.keyOrder)

  def narrowed(schema: ColumnType): ColumnType =
    if (filters.isEmpty) schema else NullCounts.recounted(schema, shards)
}
