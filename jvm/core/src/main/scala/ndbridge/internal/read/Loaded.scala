package ndbridge.internal.read

import java.util.Arrays

import ndbridge.internal.arrays._
import ndbridge.internal.format.Repeats

/** Rows that were read: those at `places` in the tables. The others may hold nulls that a filter has
  * ruled out, so only what is taken is given the `schema`.
  */
final class Loaded(tables: Vector[Struct], places: Array[Long], schema: ColumnType, room: Room) {
  private val LeastRowsToPrepare = 1 << 14

  private val (ordered, gather) = {
    val held = tables.map(_.rows).sum
    val pays = places.length >= LeastRowsToPrepare && held <= math.min(4L * places.length, 1 << 26)
    val shared = if (pays) Parallel.map(tables, pays)(_.mapChildren(withSharedText)) else tables
    val inOrder = new InOrder(places, room)
    val found = Parallel
      .map(schema.names.filter(_ => pays), pays) { name =>
        inOrder(shared.map(_(name))).map(name -> _)
      }
      .flatten
    val names = found.map(_._1).toSet
    val rest = shared.map(table => table.copy(fields = table.fields.filterNot(f => names(f._1))))
    (found, if (names.size == schema.fields.size) None else Some(new Gather(rest, mayWait = true)))
  }

  /** About what a row takes in a batch. */
  val rowBytes: Long = gather.fold(1L)(_.rowBytes) + 8L * ordered.size

  /** A batch for each range of the places. */
  def batches(ranges: Vector[(Int, Int)]): Vector[Struct] = {
    val gathered = gather.map(_(ranges.map(r => Arrays.copyOfRange(places, r._1, r._2))))
    Parallel.map(ranges.zipWithIndex, ordered.size > 4) { case ((from, until), i) =>
      val own = ordered.map { case (name, slice) => name -> slice(from, until) }
      schema.conformTable(Struct(own ++ gathered.toSeq.flatMap(_(i).fields), (until - from).toLong))
    }
  }

  /** Codes text that is spelled out and repeats, so that each distinct String is made once. */
  private def withSharedText(node: Node): Node = node match {
    case _: SharedText => node
    case text: Text =>
      Repeats.asCodes(text).fold(text) { case (entries, codes) =>
        val phrases = Array.tabulate(entries.rows.toInt)(row => entries.phrase(row.toLong))
        new SharedText(text.content, phrases, Some(codes), Heap)
      }
    case _ => node.mapChildren(withSharedText)
  }
}
