package ndbridge.internal.read

import java.util.BitSet

import ndbridge.internal.Errors._
import ndbridge.internal.arrays.{Bytes, ColumnType, Struct}
import ndbridge.internal.table.{Condition, Filter, SparkFields}

/** Chosen rows of one or more datasets. It holds none of their data. */
final class Subset(
    val readers: Vector[Reader],
    val chosen: Option[RowMap],
    val schema: ColumnType
) extends Rows {
  private val starts = readers.scanLeft(0L)(_ + _.rows).toArray
  private lazy val shards = readers.flatMap(_.shards)
  private lazy val shardStarts = shards.scanLeft(0L)(_ + _.rows).toArray

  val rows: Long = chosen.fold(starts.last)(_.rows)
  lazy val described: ColumnType = readers.map(_.described).reduce(Subset.mergeTypes)

  private lazy val usedShards = {
    val used = new BitSet
    map.mark(shardStarts, used)
    used.stream.toArray.toVector.map(shards)
  }
  lazy val bytes: Long = usedShards.map(_.decodedBytes).sum
  def rowsOfShards: Long = usedShards.map(_.rows).sum

  def filter(condition: Condition): Rows = {
    val filter = Filter.of(condition, schema, described)
    if (!readers.forall(r => condition.isAbout(r.manifest.partitionBy))) matching(filter)
    else if (chosen.isEmpty) {
      val kept = readers.map(_.partitions(condition))
      new Subset(kept, None, filter.narrowed(schema))
    } else {
      val holds = readers.flatMap { reader =>
        val place = reader.manifest.partitionBy.indexOf(filter.column)
        reader.shards.map(shard => filter.holdsFor(shard.partition(place)))
      }.toArray
      val bounds = shardStarts
      val flags = FlagMap.marked(rows) { give =>
        map.walk((row, number) => if (holds(Bytes.floor(bounds, number))) give(row, 1))
      }
      subset(FlagMap(flags, rows), filter.narrowed(schema))
    }
  }

  protected def stored(ranges: RowRanges, columns: Seq[String]): Vector[Struct] =
    ranges.within(starts).groupBy(_._1).toVector.sortBy(_._1).flatMap { case (reader, parts) =>
      readers(reader).stored(new RowRanges(parts.map(_._2)), columns)
    }
}

object Subset {
  def concat(parts: Vector[Rows]): Rows = {
    if (parts.isEmpty) invalid("concat needs at least one dataset")
    val described = parts.map(_.described).reduce(mergeTypes) // refuses names that differ
    for (part <- parts; reader <- part.readers)
      SparkFields.checkNamesAreKept(described, reader.described)
    val firsts = parts.scanLeft(0L)(_ + _.readers.map(_.rows).sum)
    val chosen =
      if (parts.forall(_.chosen.isEmpty)) None
      else Some(RowMap.joined(parts.map(_.map).zip(firsts)))
    new Subset(parts.flatMap(_.readers), chosen, parts.map(_.schema).reduce(mergeTypes))
  }

  private def mergeTypes(old: ColumnType, added: ColumnType): ColumnType =
    SparkFields.appended(old, added).merge(added, keepView = true)
}
