package ndbridge.internal.table

import ndbridge.internal.Errors._
import ndbridge.internal.format.Json

/** Refuses a replace that would drop rows or values which its caller cannot have meant to. */
object Replaces {
  def check(replace: Replace, current: Manifest): Unit = {
    val dropped = current.listedShards().filter(shard => replace.drops(shard.partition))
    val (keys, rows) = (replace.added.shards.map(_.partition).distinct, dropped.map(_.rows).sum)
    if (rows > 0 && replace.where.isEmpty && keys.size > 1)
      invalid(
        s"the data has rows of ${keys.size} partitions, so this replace would drop $rows stored " +
          s"rows, and a stray row may be the cause. Filter out any such rows, or ${advice(replace, keys)}"
      )
    for ((name, column) <- NullCounts.recounted(current.schema, dropped).fields) {
      val values = column.counts.rows - column.counts.nulls
      if (values > 0 && replace.schema.find(name).isEmpty)
        mismatch(
          s"this replace would drop $values values of the column ${quoted(name)}, which its data " +
            "lacks; join that column in, or give it as nulls to drop them"
        )
    }
  }

  /** Says how to name the partitions. Filters can name only all pairings of values, or a null. */
  private def advice(replace: Replace, keys: Seq[Value.Key]): String = {
    val shown =
      keys.sorted(Value.keyOrder).map(Partitions.shown(_, replace.schema, replace.partitionBy))
    val values = replace.partitionBy.map(name => name -> shown.map(_.get(name)).distinct)
    if (values.map(_._2.size.toLong).product != keys.size || keys.exists(_.contains(None)))
      "replace one partition at a time"
    else {
      val filters = values.map { case (name, all) =>
        val items = all.map(v => if (v.isInstanceOf[java.time.LocalDate]) v.toString else v)
        Seq[Any](name, "in", items)
      }
      val text = Json.obj("" -> filters).get("").toString
      "name these partitions in WriteOptions.replaceWhere, or give Spark the option " +
        s"replace_where=$text in place of partitionOverwriteMode"
    }
  }
}
