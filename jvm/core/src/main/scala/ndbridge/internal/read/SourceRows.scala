package ndbridge.internal.read

import ndbridge.internal.arrays.Bytes
import ndbridge.internal.read.Hashes.hash
import ndbridge.internal.table.Filtered

/** Where chosen rows of the readers lie in the whole versions that they came from. */
final class SourceRows(readers: Vector[Reader], chosen: RowMap) {
  private val ids = readers.map(reader => (reader.manifest.version, reader.manifest.seal))

  /** The first reader of each distinct version. A copy of a dataset counts as that dataset. */
  val versions: Vector[Reader] = ids.distinct.map(id => readers(ids.indexOf(id)))

  private lazy val numbers: RowMap = {
    val firsts = ids.distinct.zip(versions.scanLeft(0L)(_ + _.manifest.schema.counts.rows)).toMap
    val stretches = readers.zip(ids.map(firsts)).flatMap { case (reader, first) =>
      if (reader.settings.conditions.isEmpty) Seq(reader.map -> first)
      else {
        val all = new Filtered(reader.manifest, Nil).shards
        val kept = reader.shards.map(_.path).toSet
        for ((shard, start) <- all.zip(all.scanLeft(first)(_ + _.rows)) if kept(shard.path))
          yield Span(0, shard.rows) -> start
      }
    }
    Through(chosen, Joined(stretches))
  }

  /** The rows' numbers in the stored version, or None if several versions make them ambiguous. */
  def of(rows: Bytes): Option[Bytes] = if (versions.size > 1) None
  else {
    val found = numbers.take(RowMap.tabulate((rows.size / 8).toInt)(i => rows.long(i.toLong)))
    Some(Bytes.tabulate(found.length.toLong, 8)(i => found(i.toInt)))
  }

  /** The `subset` of "Checkpoints" in FORMAT.md. */
  lazy val fingerprint: String = {
    var (sum, row, next) = (0L, 0L, -1L)
    def add(start: Long, stop: Long): Unit = if (start < stop) {
      if (start != next) sum += hash(hash(0, row), start)
      row += stop - start
      next = stop
    }
    numbers.runs(0, chosen.rows) match {
      case Some(runs) => for ((start, stop) <- runs) add(start, stop)
      case None => numbers.walk((_, number) => add(number, number + 1))
    }
    f"$sum%016x"
  }
}
