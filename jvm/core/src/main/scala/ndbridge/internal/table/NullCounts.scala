package ndbridge.internal.table

import scala.collection.mutable

import ndbridge.internal.Errors._
import ndbridge.internal.arrays._
import ndbridge.internal.format.Json

/** Keeps a schema's counts of nulls right as columns come and partitions go. */
object NullCounts {

  /** Adds the columns that only `other` has, as null in every row. */
  def withAllColumns(table: ColumnType, other: ColumnType): ColumnType = {
    val (counts, present) = (Counts(table.counts.rows, table.counts.rows), table.names.toSet)
    val more = other.fields.collect {
      case (name, column) if !present(name) => name -> withZeroNulls(column).copy(counts = counts)
    }
    table.copy(StructOf(table.fields ++ more))
  }

  /** Counts the null rows, and the nulls that lie deeper, of each column that has any. */
  def of(table: ColumnType): Seq[(String, Seq[Long])] = table.fields.collect {
    case (name, column) if totalNulls(column) > 0 =>
      name -> Seq(column.counts.nulls, totalNulls(column) - column.counts.nulls)
  }

  /** The schema of only these shards of a partitioned dataset. */
  def recounted(table: ColumnType, shards: Seq[Shard]): ColumnType = {
    val (names, rows) = (table.names, shards.map(_.rows).sum)
    val nulls, deeper = mutable.Map(names.map(_ -> 0L): _*)
    for (shard <- shards) {
      val addedSince = names.drop(Json.count(shard.entry, "columns", Int.MaxValue.toLong).toInt)
      addedSince.foreach(nulls(_) += shard.rows)
      for ((name, pair) <- Json.entries(Json.child(shard.entry, "nulls"))) {
        if (!nulls.contains(name) || Json.items(pair).count(Json.isCount(_, Json.MaxCount)) != 2)
          damaged(s"the nulls of ${shard.path} do not fit the schema")
        nulls(name) += pair.get(0).asLong
        deeper(name) += pair.get(1).asLong
      }
    }
    table.copy(counts = Counts(rows)).mapFields { (name, column) =>
      // Entries are not counted by shard, so they keep their share.
      val entries = BigInt(column.counts.entries) * rows / math.max(column.counts.rows, 1)
      (if (deeper(name) > 0) column else withZeroNulls(column))
        .copy(counts = Counts(rows, nulls(name), entries.toLong))
    }
  }

  private def totalNulls(column: ColumnType): Long = column.counts.nulls + (column.logical match {
    case ListOf(item) => totalNulls(item)
    case StructOf(fields) => fields.map(field => totalNulls(field._2)).sum
    case _: VectorOf | _: DenseOf | _: TextOf => 0
  })

  private def withZeroNulls(column: ColumnType): ColumnType = (column.logical match {
    case ListOf(item) => column.copy(ListOf(withZeroNulls(item)))
    case _: StructOf => column.mapFields((_, field) => withZeroNulls(field))
    case _: VectorOf | _: DenseOf | _: TextOf => column
  }).copy(counts = column.counts.copy(nulls = 0))
}
