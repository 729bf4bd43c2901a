package ndbridge.internal.spark

import ndbridge.internal.Errors._
import org.apache.spark.SPARK_VERSION

/** Refuses `table WITH (options)` where Spark drops the options, which only the SQL then shows. */
object WithClauses {
  private val OfInsert =
    """(?is)\binsert\s+(?:into|overwrite)\s+(?:table\s+)?\S+\s+(with\s*\(.*?\))""".r
  private val OfTable = """(?is)\b(\w+)`?\s+(with\s*\(.*?\))""".r

  def refuseOnInsert(sql: String): Unit = for (found <- OfInsert.findFirstMatchIn(sql))
    invalid(s"Spark drops ${quoted(found.group(1))} here; give such options at CREATE")

  /** An older Spark 4 looks a name up once in a statement, and uses those options throughout. */
  def refuseOnRepeatedTable(sql: String): Unit =
    if (SPARK_VERSION.matches("""4\.[0-2]\..*"""))
      for (found <- OfTable.findAllMatchIn(sql)) {
        val (name, clause) = (found.group(1), quoted(found.group(2)))
        val use =
          raw"(?i)(\b(from|join|into|overwrite|table)\s|,)\s*([\w`]+\.)*`?$name`?(?![\w.`])".r
        if (use.findAllIn(sql).size > 1)
          invalid(s"this Spark cannot keep $clause to one use of $name; read the other by path")
      }
}
