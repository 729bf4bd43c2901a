package ndbridge.internal.read

import java.util.BitSet

import ndbridge.SchemaException
import ndbridge.internal.Errors._
import ndbridge.internal.arrays._
import ndbridge.internal.format.{Space, Stored, TensorFile}
import ndbridge.internal.stores.Store
import ndbridge.internal.table.{Shard, ShardFile}

/** Reads one shard, and checks that it is what the manifest says. */
final class ShardReader(
    store: Store,
    shard: Shard,
    schema: ColumnType,
    verify: Boolean,
    space: Space
) {
  // Small reads stay in the CPU's cache, but on a remote store each costs requests.
  private val StreamBytes = if (store.isLocal) 2L << 20 else 16L << 20
  private val name = s"${store.location}/${shard.path}"
  private val rowBytes = shard.decodedBytes / math.max(shard.rows, 1)
  private val checked = java.util.concurrent.ConcurrentHashMap.newKeySet[String]
  private val files = shard.parts.map(part => part -> openColumns(part))
  // Each column as it is read. One that came by a merge is absent, and null as the manifest counts.
  private val stored = files.head._2 ++ files.flatMap { case (part, all) =>
    part.names.map(column => column -> all(column))
  }
  if (schema.names.exists(name => !stored.contains(name) && schema(name).counts.nulls < shard.rows))
    about(name)(notThoseListed)

  private def notThoseListed = damaged("the shard's rows or columns are not those of the manifest")

  /** A reader for each column in the file. */
  private def openColumns(part: ShardFile): Map[String, (Long, Long) => Node] = {
    val (source, name) = (store.open(part.path), s"${store.location}/${part.path}")
    about(name) {
      val file = new TensorFile(source, verify, space)
      val root = Stored(file)
      if (source.size != part.bytes || file.crc32 != part.crc32)
        damaged("this is not the file that the manifest lists: it was replaced")
      val present = schema.names.filter(root.fields.contains)
      val fits = present.size == root.fields.size && part.names.forall(root.fields.contains)
      if (!root.rows.contains(shard.rows) || !fits) notThoseListed
      present.map { column =>
        column -> ((start: Long, stop: Long) => about(name)(root.fields(column).read(start, stop)))
      }.toMap
    }
  }

  /** Reads the columns that other files have taken the place of, which nothing else does. */
  def checkStale(): Unit =
    for ((_, all) <- files; (column, read) <- all if read ne stored.getOrElse(column, null))
      boundedRowRanges.foreach(read.tupled)

  def read(start: Long, stop: Long, columns: Seq[String]): Struct = {
    val isLarge = (stop - start) * rowBytes > 2 * StreamBytes
    val fields = Parallel.map(columns.toVector, isLarge) { column =>
      val expected = schema(column)
      def fits(node: Node) =
        try expected.merge(ColumnType.of(node), keepView = true).toString == expected.toString
        catch { case _: SchemaException | _: UnsupportedException => false }
      var node = stored.get(column).fold(allNull(column, stop - start))(_(start, stop))
      if (checked.contains(column) || fits(node)) checked.add(column)
      else
        about(name) {
          node = UntypedColumns.column(node, expected, ifEmpty = true)
          if (!fits(node)) damaged(s"column ${quoted(column)} is not the $expected of the manifest")
        }
      column -> about(name)(expected.conform(node))
    }
    Struct(fields, stop - start)
  }

  private def allNull(column: String, rows: Long): Node =
    UntypedColumns.allNull(schema(column), rows)

  /** All rows, or those that are `kept`, in tables of bounded size. */
  def stream(columns: Seq[String], kept: Option[BitSet] = None): Iterator[Struct] =
    boundedRowRanges.flatMap { case (start, stop) =>
      kept.map(_.get(start.toInt, stop.toInt)) match {
        case None => Iterator(read(start, stop, columns))
        case Some(rows) if rows.isEmpty => Iterator.empty
        case Some(rows) =>
          Iterator(read(start, stop, columns).take(Selection.of(rows.stream.asLongStream.toArray)))
      }
    }

  private def boundedRowRanges: Iterator[(Long, Long)] = {
    val blanks = schema.names.filterNot(stored.contains).map(allNull(_, 1).size(0, 1)).sum
    val bytes = BigInt(shard.rows) * blanks + math.max(shard.decodedBytes, 1)
    val fitting = BigInt(shard.rows) * StreamBytes / bytes
    val step = fitting.min(shard.rows).max(1).toLong
    Iterator.iterate(0L)(_ + step).takeWhile(_ < shard.rows).map { start =>
      space.renew()
      start -> math.min(start + step, shard.rows)
    }
  }
}
