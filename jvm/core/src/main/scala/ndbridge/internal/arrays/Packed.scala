package ndbridge.internal.arrays

import java.lang.{Double => JDouble, Float => JFloat}
import java.nio.{ByteBuffer, ByteOrder}

/** Elements of `size` bytes that are kept as narrow words, and widened only as they are used.
  *
  * `words` is an array of `width` bytes for each. A word is its element's place among the `entries`
  * if those are not null, or else its float32, or else its low bits.
  */
final class Packed(
    val words: AnyRef,
    val width: Int,
    val size: Int,
    val entries: Array[Long],
    val isFloat32: Boolean,
    room: Room
) extends Deferred {
  private val count = java.lang.reflect.Array.getLength(words)
  def byteCount: Int = count * size

  def apply(index: Int): Long = {
    val word = words match {
      case bytes: Array[Byte] => bytes(index) & 0xffL
      case shorts: Array[Short] => shorts(index) & 0xffffL
      case ints: Array[Int] => ints(index) & 0xffffffffL
      case longs => longs.asInstanceOf[Array[Long]](index)
    }
    if (entries != null) entries(word.toInt) else if (isFloat32) doubleBits(word.toInt) else word
  }

  // A loop for each usual case, since the compiler would decide anew for each element.
  def load(first: Int, length: Int, out: Array[Long], at: Int): Unit = {
    val table = entries
    var i = 0
    words match {
      case w: Array[Byte] if table != null =>
        while (i < length) { out(at + i) = table(w(first + i) & 0xff); i += 1 }
      case w: Array[Short] if table != null =>
        while (i < length) { out(at + i) = table(w(first + i) & 0xffff); i += 1 }
      case w: Array[Int] if table != null =>
        while (i < length) { out(at + i) = table(w(first + i)); i += 1 }
      case w: Array[Int] if isFloat32 =>
        while (i < length) { out(at + i) = doubleBits(w(first + i)); i += 1 }
      case w: Array[Byte] => while (i < length) { out(at + i) = w(first + i) & 0xffL; i += 1 }
      case w: Array[Short] => while (i < length) { out(at + i) = w(first + i) & 0xffffL; i += 1 }
      case w: Array[Int] => while (i < length) { out(at + i) = w(first + i) & 0xffffffffL; i += 1 }
      case w => System.arraycopy(w, first, out, at, length)
    }
  }

  def make(): ByteBuffer = {
    val out = room.allocate(byteCount)
    widen(0, count, out, 0)
    out
  }

  /** Writes `length` elements at their full size into `out`, from its byte `at` on. */
  def widen(first: Int, length: Int, out: ByteBuffer, at: Int): Unit = words match {
    case w: Array[Byte] if size == 1 && entries == null =>
      Bytes.window(out, at, at + length).put(w, first, length)
    case w: Array[Int] if size == 4 && entries == null =>
      Packed.viewFrom(out, at).asIntBuffer.put(w, first, length)
    case _ =>
      val slab = Packed.slabs.get
      var done = 0
      while (done < length) {
        val some = math.min(Packed.Slab, length - done)
        load(first + done, some, slab, 0)
        Packed.store(slab, some, size, out, at + done * size)
        done += some
      }
  }

  /** Copies rows of `each` elements still packed, if that saves memory and there is room. */
  def take(rows: Selection, each: Int): Option[Bytes] = {
    val total = rows.rows * each
    if (!Packed.fits(total, width, size, entries, rows.room)) None
    else {
      val kept = Packed.words(width, total.toInt)
      var at = 0
      rows.foreachRun { (start, length) =>
        System.arraycopy(words, start.toInt * each, kept, at, length.toInt * each)
        at += length.toInt * each
      }
      Some(Bytes.later(new Packed(kept, width, size, entries, isFloat32, rows.room)))
    }
  }

  private def doubleBits(word: Int) =
    JDouble.doubleToRawLongBits(JFloat.intBitsToFloat(word).toDouble)
}

object Packed {

  /** So many elements go through an array of longs at a time, which stays in the CPU's cache. */
  final val Slab = 1024
  private val slabs = ThreadLocal.withInitial[Array[Long]](() => new Array[Long](Slab))

  def words(width: Int, count: Int): AnyRef = width match {
    case 1 => new Array[Byte](count)
    case 2 => new Array[Short](count)
    case 4 => new Array[Int](count)
    case _ => new Array[Long](count)
  }

  /** Whether words and entries are smaller than the elements, and the heap has room for them. */
  def fits(count: Long, width: Int, size: Int, entries: Array[Long], room: Room): Boolean = {
    // Entries count a quarter, since the ranges of a shard share them.
    val bytes = count * width + (if (entries == null) 0 else 2L * entries.length)
    bytes < count * size && count * size <= (1 << 30) && room.reserve(bytes)
  }

  def store(values: Array[Long], count: Int, size: Int, out: ByteBuffer, at: Int): Unit = {
    var i = 0
    if (size == 8) viewFrom(out, at).asLongBuffer.put(values, 0, count)
    else if (size == 4) while (i < count) { out.putInt(at + 4 * i, values(i).toInt); i += 1 }
    else if (size == 2) while (i < count) { out.putShort(at + 2 * i, values(i).toShort); i += 1 }
    else while (i < count) { out.put(at + i, values(i).toByte); i += 1 }
  }

  private def viewFrom(buffer: ByteBuffer, at: Int) =
    Bytes.window(buffer, at, buffer.capacity).order(ByteOrder.LITTLE_ENDIAN)
}
