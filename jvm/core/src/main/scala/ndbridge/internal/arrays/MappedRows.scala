package ndbridge.internal.arrays

import java.nio.ByteBuffer

/** Equally long rows, `rows(i)` of `parts(i)`, whose copy waits until its target is known. */
final class MappedRows private (parts: Array[Bytes], rows: Array[Long], rowBytes: Int)
    extends Deferred {
  def byteCount: Int = rows.length * rowBytes

  def make(): ByteBuffer = {
    val target = Heap.allocate(byteCount)
    copyTo(target)
    target
  }

  def copyTo(target: ByteBuffer): Unit = {
    val step = math.max(1, MappedRows.BytesForAThread / rowBytes)
    Parallel.times((rows.length + step - 1) / step) { share =>
      var row = share * step
      val end = math.min(row + step, rows.length)
      while (row < end) {
        parts(row).read(rows(row) * rowBytes, target, row * rowBytes, rowBytes)
        row += 1
      }
    }
  }

  /** Makes this thread wait for the disk, and not the one that copies. Touching every row costs half
    * as much as the copy, so it does that only if a sample was too slow to have been in memory.
    */
  private def pageIn(): Unit = {
    val began = System.nanoTime
    touch(math.max(1, rows.length / 16), rowBytes)
    if (System.nanoTime - began > MappedRows.DiskNanos) touch(1, MappedRows.PageBytes)
  }

  private def touch(rowStep: Int, byteStep: Int): Unit = {
    var row, sum = 0
    while (row < rows.length) {
      var at = 0
      while (at < rowBytes) {
        sum += parts(row).byte(rows(row) * rowBytes + at)
        at += byteStep
      }
      row += rowStep
    }
    MappedRows.touched = sum
  }
}

object MappedRows {
  val LeastRowBytes = 64
  private val BytesForAThread = 256 << 10
  private val PageBytes = 4096
  private val DiskNanos = 30000
  private[arrays] var touched = 0 // or the compiler would drop the reads

  def apply(data: Array[Bytes], parts: Array[Int], rows: Array[Long], rowBytes: Int): Bytes = {
    val own = new Array[Bytes](parts.length) // so that it keeps no other shard mapped
    java.util.Arrays.setAll[Bytes](own, (i: Int) => data(parts(i)))
    val found = new MappedRows(own, rows, rowBytes)
    found.pageIn()
    Bytes.later(found)
  }
}
