package ndbridge.internal.read

import java.util.BitSet

import ndbridge.SchemaException
import ndbridge.internal.Errors._
import ndbridge.internal.arrays._
import ndbridge.internal.format.{Space, Stored, TensorFile}
import ndbridge.internal.stores.Store
import ndbridge.internal.table.Shard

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
  private val stored = {
    val source = store.open(shard.path)
    about(name) {
      val file = new TensorFile(source, verify, space)
      val root = Stored(file)
      if (source.size != shard.bytes || file.crc32 != shard.crc32)
        damaged("this is not the file that the manifest lists: it was replaced")
      // A column that came by a merge is null where it is absent, which the manifest counts.
      val (present, absent) = schema.names.partition(root.fields.contains)
      val isLost = absent.exists(schema(_).counts.nulls < shard.rows)
      if (!root.rows.contains(shard.rows) || present.size != root.fields.size || isLost)
        damaged("the shard's rows or columns are not those of the manifest")
      root
    }
  }

  def read(start: Long, stop: Long, columns: Seq[String]): Struct = about(name) {
    val fields = Parallel.map(columns.toVector, (stop - start) * rowBytes > 2 * StreamBytes) {
      column =>
        val expected = schema(column)
        def fits(node: Node) =
          try expected.merge(ColumnType.of(node), keepView = true).toString == expected.toString
          catch { case _: SchemaException | _: UnsupportedException => false }
        var node =
          stored.fields.get(column).fold(allNull(column, stop - start))(_.read(start, stop))
        if (checked.contains(column) || fits(node)) checked.add(column)
        else {
          node = Vacancy.column(node, expected, ifEmpty = true)
          if (!fits(node)) damaged(s"column ${quoted(column)} is not the $expected of the manifest")
        }
        column -> expected.conform(node)
    }
    Struct(fields, stop - start)
  }

  private def allNull(column: String, rows: Long): Node = Vacancy.allNull(schema(column), rows)

  /** All rows, or those that are `kept`, in tables of bounded size. */
  def stream(columns: Seq[String], kept: Option[BitSet] = None): Iterator[Struct] =
    steps.flatMap { case (start, stop) =>
      kept.map(_.get(start.toInt, stop.toInt)) match {
        case None => Iterator(read(start, stop, columns))
        case Some(rows) if rows.isEmpty => Iterator.empty
        case Some(rows) =>
          Iterator(read(start, stop, columns).take(Selection.of(rows.stream.asLongStream.toArray)))
      }
    }

  private def steps: Iterator[(Long, Long)] = {
    val blanks = schema.names.filterNot(stored.fields.contains).map(allNull(_, 1).size(0, 1)).sum
    val bytes = BigInt(shard.rows) * blanks + math.max(shard.decodedBytes, 1)
    val fitting = BigInt(shard.rows) * StreamBytes / bytes
    val step = fitting.min(shard.rows).max(1).toLong
    Iterator.iterate(0L)(_ + step).takeWhile(_ < shard.rows).map { start =>
      space.renew()
      start -> math.min(start + step, shard.rows)
    }
  }
}
