package ndbridge.internal.spark

import scala.util.Try

import ndbridge.internal.arrays.DenseOf
import ndbridge.internal.table.{Condition, Filter => RowFilter, Manifest, Value, Whole}
import org.apache.spark.sql.sources._

/** Tells from a partition's key whether any of its rows may pass one of Spark's filters. */
final class Pushdown(manifest: Manifest) {
  private type Test = Value.Key => Boolean
  private val Gregorian = -10000000000000L // in 1653. An older java.sql.Date has another calendar.

  def mayMatch(filter: Filter): Test = filter match {
    case And(a, b) => both(mayMatch(a), mayMatch(b))(_ && _)
    case Or(a, b) => both(mayMatch(a), mayMatch(b))(_ || _)
    case IsNull(name) => testOfColumn(name)(_.isEmpty)
    case IsNotNull(name) => testOfColumn(name)(_.nonEmpty)
    case EqualTo(name, value) => comparisonTest(name, "=", value)
    case EqualNullSafe(name, value) => comparisonTest(name, "=", value)
    case Not(EqualTo(name, value)) => comparisonTest(name, "!=", value)
    case In(name, values) => comparisonTest(name, "in", values.toSeq: _*)
    case Not(In(name, values)) => comparisonTest(name, "not in", values.toSeq: _*)
    case LessThan(name, value) => comparisonTest(name, "<", value)
    case LessThanOrEqual(name, value) => comparisonTest(name, "<=", value)
    case GreaterThan(name, value) => comparisonTest(name, ">", value)
    case GreaterThanOrEqual(name, value) => comparisonTest(name, ">=", value)
    case _ => _ => true
  }

  private def both(a: Test, b: Test)(join: (Boolean, Boolean) => Boolean): Test =
    key => join(a(key), b(key))

  private def comparisonTest(name: String, operator: String, values: Any*): Test = {
    val plain = values.map {
      case date: java.sql.Date if date.getTime > Gregorian => date.toLocalDate
      case other => other
    }
    val filter = Try(
      RowFilter.stored(Condition(name, operator, plain), manifest.schema)
    ).toOption
    testOfColumn(name)(value => filter.forall(f => value.exists(f.holds)))
  }

  private def testOfColumn(name: String)(test: Option[Value] => Boolean): Test =
    manifest.partitionBy.indexOf(name) match {
      case -1 => _ => true
      case place =>
        val missing = Some(manifest.schema(name).logical).collect {
          case DenseOf(dtype, _) if dtype.isTime => Whole(BigInt(Cells.NaT))
        }
        key => test(key(place).filterNot(missing.contains(_)))
    }
}
