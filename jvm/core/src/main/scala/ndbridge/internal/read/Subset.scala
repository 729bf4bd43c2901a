package ndbridge.internal.read

import java.util.Arrays
import java.util.stream.LongStream

import ndbridge.internal.Errors._
import ndbridge.internal.arrays.{Bytes, ColumnType, Concat, Struct}
import ndbridge.internal.dataset.Condition
import ndbridge.internal.table.{Filter, SparkFields}

/** Chosen rows of one or more datasets. It holds their numbers, and none of their data. */
final class Subset(
    val readers: Vector[Reader],
    val numbers: Option[Array[Long]],
    val schema: ColumnType
) extends Rows {
  private val starts = readers.scanLeft(0L)(_ + _.rows).toArray
  private lazy val shards = readers.flatMap(_.shards)
  private lazy val shardStarts = shards.scanLeft(0L)(_ + _.rows).toArray

  val rows: Long = numbers.fold(starts.last)(_.length.toLong)
  lazy val described: ColumnType = readers.map(_.described).reduce(Subset.appended)

  lazy val bytes: Long = {
    val isUsed = Array.fill(shards.size)(numbers.isEmpty)
    numbers.foreach(Arrays.stream(_).forEach(row => isUsed(Bytes.floor(shardStarts, row)) = true))
    shards.indices.filter(isUsed(_)).map(shards(_).decodedBytes).sum
  }

  def filter(condition: Condition): Rows = {
    val filter = Filter.of(condition, schema)
    if (!readers.forall(_.isPartitionedBy(filter.column))) matching(filter)
    else if (numbers.isEmpty) {
      val kept = readers.map(_.partitions(condition))
      new Subset(kept, None, filter.narrowed(schema))
    } else {
      val holds = readers.flatMap { reader =>
        val place = reader.manifest.partitionBy.indexOf(filter.column)
        reader.shards.map(shard => filter.holdsFor(shard.partition(place)))
      }.toArray
      val kept = numbers.map(Arrays.stream(_).filter(row => holds(Bytes.floor(shardStarts, row))))
      new Subset(readers, kept.map(_.toArray), filter.narrowed(schema))
    }
  }

  protected def stored(ranges: RowRanges, columns: Seq[String]): Struct = {
    val tables = ranges.within(starts).groupBy(_._1).toVector.sortBy(_._1).map {
      case (reader, parts) => readers(reader).stored(new RowRanges(parts.map(_._2)), columns)
    }
    if (tables.isEmpty) schema.select(columns).emptyTable else Concat.tables(tables)
  }
}

object Subset {
  def concat(parts: Vector[Rows]): Rows = {
    if (parts.isEmpty) invalid("concat needs at least one dataset")
    val described = parts.map(_.described).reduce(appended) // refuses names that differ
    parts.foreach(part => SparkFields.warnOfUnnamed(described, part.described))
    val numbers =
      if (parts.forall(_.numbers.isEmpty)) None
      else {
        val (all, firsts) = (LongStream.builder, parts.scanLeft(0L)(_ + _.readers.map(_.rows).sum))
        for ((part, first) <- parts.zip(firsts))
          part.numbers.fold(Rows.range(0, part.rows))(Arrays.stream(_)).map(_ + first).forEach(all)
        Some(all.build.toArray)
      }
    new Subset(parts.flatMap(_.readers), numbers, parts.map(_.schema).reduce(appended))
  }

  private def appended(old: ColumnType, added: ColumnType): ColumnType =
    SparkFields.appended(old, added).merge(added, keepView = true)
}
