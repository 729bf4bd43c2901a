package ndbridge.internal.format

import java.lang.{Float => JFloat}

import com.github.luben.zstd.{ZstdDecompressCtx, ZstdException}
import ndbridge.internal.Errors._
import ndbridge.internal.arrays.{Bytes, Packed}

/** A stored chunk ("Compression" in FORMAT.md): `planes`, after `head` bytes for deltas only. */
private final class Chunk(data: Bytes, val count: Int, planes: Int, head: Int) {
  private def misfit = damaged("a chunk's planes do not fill it, or are longer than its words")
  if (data.size < head + 4 * planes) misfit
  private val sizes = Array.tabulate(planes)(k => data.integer(head + 4L * k, 4).toInt)
  if (sizes.exists(n => n < 0 || n > count) || head + 4 * planes + sizes.sum != data.size) misfit

  /** The fewest bytes that hold each word, of 1, 2, 4 and 8. */
  val width: Int = math.max(1, 2 * Integer.highestOneBit(math.max(sizes.lastIndexWhere(_ > 0), 0)))

  /** Puts the words into an array of them, from `at` on. Deltas are added up. */
  def unpack(out: AnyRef, at: Int, scratch: Chunk.Scratch): Unit = {
    def plane(k: Int) = if (k < planes && sizes(k) > 0) readPlane(k, scratch) else Chunk.Zeros
    val n = count
    var i = 0
    out match {
      case bytes: Array[Byte] => System.arraycopy(plane(0), 0, bytes, at, n)
      case shorts: Array[Short] =>
        val (a, b) = (plane(0), plane(1))
        while (i < n) { shorts(at + i) = (a(i) & 0xff | b(i) << 8).toShort; i += 1 }
      case ints: Array[Int] => joinPlanes(plane(0), plane(1), plane(2), plane(3), ints, at)
      case _ =>
        val (longs, half) = (out.asInstanceOf[Array[Long]], scratch.half)
        joinPlanes(plane(0), plane(1), plane(2), plane(3), half, 0)
        while (i < n) { longs(at + i) = half(i) & 0xffffffffL; i += 1 }
        if (width > 4) {
          joinPlanes(plane(4), plane(5), plane(6), plane(7), half, 0)
          i = 0
          while (i < n) { longs(at + i) |= half(i).toLong << 32; i += 1 }
        }
    }
    if (head > 0) sumDeltas(out, at)
  }

  /** Whether any unpacked word, of at most 4 bytes, is above the limit within `mask`. */
  def exceeds(out: AnyRef, at: Int, limit: Int, mask: Int = -1): Boolean = {
    val end = at + count
    var i = at
    var signs = 0
    out match {
      case w: Array[Byte] =>
        if (limit < 0xff) while (i < end) { signs |= limit - (w(i) & 0xff); i += 1 }
      case w: Array[Short] => while (i < end) { signs |= limit - (w(i) & 0xffff); i += 1 }
      case _ =>
        val w = out.asInstanceOf[Array[Int]]
        while (i < end) { signs |= limit - (w(i) & mask) | w(i) & mask; i += 1 }
    }
    signs < 0
  }

  def hasNaN(out: AnyRef, at: Int): Boolean =
    exceeds(out, at, JFloat.floatToRawIntBits(Float.PositiveInfinity), Int.MaxValue)

  private type Plane = Array[Byte]

  private def joinPlanes(a: Plane, b: Plane, c: Plane, d: Plane, out: Array[Int], at: Int): Unit = {
    val n = count
    var i = 0
    while (i < n) {
      out(at + i) = a(i) & 0xff | (b(i) & 0xff) << 8 | (c(i) & 0xff) << 16 | d(i) << 24
      i += 1
    }
  }

  private def sumDeltas(out: AnyRef, at: Int): Unit = {
    def step(word: Long) = (word >>> 1) ^ -(word & 1)
    val end = at + count
    var value = data.integer(0, head)
    var i = at
    out match {
      case w: Array[Byte] =>
        while (i < end) { value += step(w(i) & 0xffL); w(i) = value.toByte; i += 1 }
      case w: Array[Short] =>
        while (i < end) { value += step(w(i) & 0xffffL); w(i) = value.toShort; i += 1 }
      case w: Array[Int] =>
        while (i < end) { value += step(w(i) & 0xffffffffL); w(i) = value.toInt; i += 1 }
      case _ =>
        val w = out.asInstanceOf[Array[Long]]
        while (i < end) { value += step(w(i)); w(i) = value; i += 1 }
    }
  }

  // zstd writes into the room that it is given, and refuses a frame that claims or yields more.
  private def readPlane(k: Int, scratch: Chunk.Scratch): Plane = {
    def misfit(cause: String) = damaged(s"a zstd frame does not give its $count bytes: $cause")
    val (plane, size) = (scratch.planes(k % 4), sizes(k))
    val start = head + 4L * planes + sizes.take(k).sum
    data.read(start, if (size == count) plane else scratch.frame, 0, size)
    val found =
      try
        if (size == count) size
        else scratch.zstd.decompressByteArray(plane, 0, count, scratch.frame, 0, size)
      catch { case error: ZstdException => misfit(error.getMessage) }
    if (found == count) plane else misfit(s"it gives $found")
  }
}

private object Chunk {
  private val Zeros = new Array[Byte](Planes.MaxWords)
  private val idle = new java.util.concurrent.ConcurrentLinkedDeque[Scratch]

  /** Lends buffers and a zstd context, which cost more to make than a short read does. */
  def withScratch(body: Scratch => Unit): Unit = {
    val scratch = Option(idle.poll()).getOrElse(new Scratch)
    try body(scratch)
    finally idle.push(scratch)
  }

  final class Scratch {
    private val byWidth = new Array[AnyRef](9)
    val zstd = new ZstdDecompressCtx
    val planes: Array[Array[Byte]] = Array.ofDim[Byte](4, Planes.MaxWords)
    val frame = new Array[Byte](Planes.MaxWords)
    val half = new Array[Int](Planes.MaxWords)

    def words(width: Int): AnyRef = {
      if (byWidth(width) == null) byWidth(width) = Packed.words(width, Planes.MaxWords)
      byWidth(width)
    }
  }
}
