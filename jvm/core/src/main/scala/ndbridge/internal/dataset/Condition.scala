package ndbridge.internal.dataset

import ndbridge.internal.Errors._

/** A filter as a user gives it. */
@SerialVersionUID(1L)
final case class Condition(column: String, operator: String, values: Seq[Any]) {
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

  /** Java passes a lone null as no array at all. */
  def of(column: String, operator: String, values: Seq[Any]): Condition =
    Condition(column, operator, Option(values).fold(Vector[Any](null))(_.toVector))
}
