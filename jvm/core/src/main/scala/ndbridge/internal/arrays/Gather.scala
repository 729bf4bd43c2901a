package ndbridge.internal.arrays

import java.lang.invoke.{MethodHandle, MethodHandles, MethodType}
import java.nio.{ByteBuffer, ByteOrder}
import java.util.stream.IntStream

import scala.util.Try

/** Equally long rows that were found but not yet copied, so that they can go straight to where they
  * are wanted. Finding them all first also lets the CPU overlap the copies.
  */
final class Gather private (pieces: Array[ByteBuffer], offsets: Array[Int], rowBytes: Int) {
  val size: Int = pieces.length * rowBytes

  lazy val onHeap: ByteBuffer = {
    val target = ByteBuffer.allocate(size).order(ByteOrder.LITTLE_ENDIAN)
    copyTo(target)
    target
  }

  def copyTo(target: ByteBuffer): Unit = {
    val step = math.max(1, Gather.BytesForAThread / rowBytes)
    IntStream.range(0, (pieces.length + step - 1) / step).parallel.forEach { share =>
      var row = share * step
      val end = math.min(row + step, pieces.length)
      while (row < end) {
        Gather.copy(pieces(row), offsets(row), target, row * rowBytes, rowBytes)
        row += 1
      }
    }
  }

  /** Makes this thread wait for the disk, and not the one that copies. Touching every row costs half
    * as much as the copy, so it does that only if a sample was too slow to have been in memory.
    */
  private def pageIn(): Unit = {
    val began = System.nanoTime
    touch(math.max(1, pieces.length / 16), rowBytes)
    if (System.nanoTime - began > Gather.DiskNanos) touch(1, Gather.PageBytes)
  }

  private def touch(rowStep: Int, byteStep: Int): Unit = {
    var row, sum = 0
    while (row < pieces.length) {
      var at = 0
      while (at < rowBytes) {
        sum += pieces(row).get(offsets(row) + at)
        at += byteStep
      }
      row += rowStep
    }
    Gather.touched = sum
  }
}

object Gather {
  private val LeastRowBytes = 64
  private val BytesForAThread = 256 << 10
  private val PageBytes = 4096
  private val DiskNanos = 30000
  private[arrays] var touched = 0 // or the compiler would drop the reads

  // From Java 16 on, a buffer copies without a view for each row, which saves a fifth of the time.
  private val putAt: Option[MethodHandle] = {
    val (buffer, int) = (classOf[ByteBuffer], classOf[Int])
    val signature = MethodType.methodType(buffer, int, buffer, int, int)
    Try(MethodHandles.publicLookup.findVirtual(buffer, "put", signature)).toOption
  }

  private def copy(from: ByteBuffer, start: Int, to: ByteBuffer, at: Int, size: Int): ByteBuffer =
    putAt match {
      case Some(put) => put.invokeExact(to, at, from, start, size): ByteBuffer
      case None => Bytes.window(to, at, at + size).put(Bytes.window(from, start, start + size))
    }

  /** As `take`, but the wide dense columns of mapped shards are copied only when they are used. */
  def apply(table: Struct, rows: Array[Long]): Struct = {
    val selection = Selection.of(rows)
    val taken = table.mapChildren {
      case dense: Dense => of(dense, rows).getOrElse(dense.take(selection))
      case other => other.take(selection)
    }
    taken.copy(rows = selection.rows)
  }

  private def of(dense: Dense, rows: Array[Long]): Option[Dense] = {
    val rowBytes = dense.size(0, 1)
    val (pieces, offsets) = (new Array[ByteBuffer](rows.length), new Array[Int](rows.length))
    val fits = rowBytes >= LeastRowBytes && rows.nonEmpty && rowBytes <= (1 << 30) / rows.length
    if (!fits || !dense.data.locate(rows, rowBytes.toInt, pieces, offsets)) None
    else {
      val gather = new Gather(pieces, offsets, rowBytes.toInt)
      // What was decoded or fetched is bounded, so a batch must not keep it alive.
      val data =
        if (!pieces.forall(_.isReadOnly)) Bytes(Seq(gather.onHeap))
        else {
          gather.pageIn()
          Bytes.later(gather)
        }
      Some(Dense(dense.dtype, dense.shape.updated(0, rows.length.toLong), data))
    }
  }
}
