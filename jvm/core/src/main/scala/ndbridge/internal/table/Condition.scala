package ndbridge.internal.table

import scala.util.Try

import ndbridge.internal.Errors._

/** A filter as a user gives it. `orNull` says that nulls are shown as a value that passes. */
final case class Condition(
    column: String,
    operator: String,
    values: Seq[Any],
    orNull: Boolean = false
) {

  /** Whether a partition's key decides it. No key tells a null from a missing time. */
  def isAbout(partitionBy: Seq[String]): Boolean = partitionBy.contains(column) && !orNull

  val sign: String = Map("=" -> "in", "==" -> "in", "!=" -> "not in").getOrElse(operator, operator)
  if (!Seq("in", "not in", "<", "<=", ">", ">=", "is", "is not").contains(sign))
    invalid(
      s"the operator must be one of = != < <= > >= in, not in, is, is not, found ${quoted(operator)}"
    )
  if (sign.startsWith("is")) {
    if (values.exists(value => value != null && value != None))
      invalid(s"${quoted(operator)} takes null; use = for a value")
  } else if (values.size != 1 && !operator.endsWith("in"))
    invalid(s"$operator takes one value, found ${values.size}")
}

object Condition {

  /** Makes a condition, with collections flattened. Java passes a lone null as no array at all. */
  def of(column: String, operator: String, values: Seq[Any]): Condition = {
    val all = Option(values).fold(Vector[Any](null))(_.toVector).flatMap { value =>
      val many = collectionItems(value)
      if (many.nonEmpty && !operator.endsWith("in"))
        invalid(s"${quoted(operator)} takes one value, found a collection; 'in' takes several")
      many.getOrElse(Vector(value))
    }
    Condition(column, operator, all.map(plain))
  }

  private def collectionItems(value: Any): Option[Vector[Any]] = Option(value).collect {
    case array: Array[_] => array.toVector
    case all: Iterable[_] => all.toVector
    case all: java.util.Collection[_] => all.toArray.toVector
  }

  // Now, since a `Date` can change, and would be another day in another machine's time zone.
  private def plain(value: Any): Any = value match {
    case date: java.sql.Date => Try(date.toLocalDate).getOrElse(date) // or 29 February 1500
    case time: java.sql.Timestamp => time.toInstant
    case other => other
  }
}
