package ndbridge.internal.arrays

import java.lang.invoke.{MethodHandle, MethodHandles, MethodType}
import java.nio.{ByteBuffer, ByteOrder}

import scala.util.Try

/** Bytes that are made only when they are first read. */
trait Deferred {
  def byteCount: Int
  def make(): ByteBuffer
}

/** Allocates the buffers for new bytes. This base class puts all of them on the heap. */
class Room {

  /** Whether this many more bytes may be kept on the heap. If so, they are counted. */
  def reserve(bytes: Long): Boolean = true
  def allocate(size: Int): ByteBuffer = ByteBuffer.allocate(size).order(ByteOrder.LITTLE_ENDIAN)
}

object Heap extends Room

/** Immutable little-endian bytes of any length, in pieces, since a ByteBuffer ends at 2 GiB.
  * Slicing and joining copy nothing.
  */
final class Bytes private (ready: Array[ByteBuffer], private var later: Deferred) {
  private val pieceCount = if (ready == null) 1 else ready.length
  private val starts = new Array[Long](pieceCount + 1)
  if (ready == null) starts(1) = later.byteCount.toLong
  else for (i <- 0 until pieceCount) starts(i + 1) = starts(i) + ready(i).capacity

  val size: Long = starts(pieceCount)

  /** What these bytes will be made of, if nothing has read them yet. */
  def deferred: Option[Deferred] = Option(later)
  def packed: Option[Packed] = deferred.collect { case words: Packed => words }

  private lazy val made = {
    val buffer = later.make()
    later = null
    buffer
  }

  private def pieces(i: Int): ByteBuffer = if (ready == null) made else ready(i)

  /** Each piece, with a position of its own. */
  def buffers: Iterator[ByteBuffer] =
    Iterator.tabulate(pieceCount)(pieces(_).duplicate.order(ByteOrder.LITTLE_ENDIAN))

  /** The bytes as one buffer, or None if they are in several pieces. */
  def single: Option[ByteBuffer] =
    if (pieceCount > 1) None else Some(if (pieceCount == 1) pieces(0) else ByteBuffer.allocate(0))

  def slice(from: Long, until: Long): Bytes =
    if (from == until) Bytes.empty
    else if (from == 0 && until == size) this
    else
      Bytes((pieceAt(from) to pieceAt(until - 1)).map { i =>
        val begin = (math.max(from, starts(i)) - starts(i)).toInt
        Bytes.window(pieces(i), begin, (math.min(until, starts(i + 1)) - starts(i)).toInt)
      })

  def byte(at: Long): Byte = {
    val i = pieceAt(at)
    pieces(i).get((at - starts(i)).toInt)
  }

  /** The signed integer in `width` bytes. */
  def integer(at: Long, width: Int): Long = {
    val i = pieceAt(at)
    val offset = (at - starts(i)).toInt
    if (at + width > starts(i + 1)) splitInteger(at, width)
    else if (width == 8) pieces(i).getLong(offset)
    else if (width == 4) pieces(i).getInt(offset).toLong
    else if (width == 2) pieces(i).getShort(offset).toLong
    else pieces(i).get(offset).toLong
  }

  /** Element `index` of an array of longs. */
  def long(index: Long): Long = integer(index * 8, 8)

  /** Copies `count` integers of `width` bytes into `out`, without widening the rest if packed. */
  def load(first: Long, count: Int, width: Int, out: Array[Long], at: Int): Unit = later match {
    case words: Packed if words.size == width => words.load(first.toInt, count, out, at)
    case _ if count == 0 =>
    case _ =>
      val number = pieceAt(first * width)
      val piece = pieces(number)
      val from = (first * width - starts(number)).toInt
      var i = 0
      if (width == 2 || (first + count) * width > starts(number + 1))
        while (i < count) { out(at + i) = integer((first + i) * width, width); i += 1 }
      else if (width == 1) while (i < count) { out(at + i) = piece.get(from + i).toLong; i += 1 }
      else if (width == 8) while (i < count) { out(at + i) = piece.getLong(from + 8 * i); i += 1 }
      else while (i < count) { out(at + i) = piece.getInt(from + 4 * i).toLong; i += 1 }
  }

  def read(at: Long, target: Array[Byte], offset: Int, length: Int): Unit =
    read(at, ByteBuffer.wrap(target), offset, length)

  def read(at: Long, target: ByteBuffer, offset: Int, length: Int): Unit = {
    var done = 0
    while (done < length) {
      val i = pieceAt(at + done)
      val count = math.min((length - done).toLong, starts(i + 1) - at - done).toInt
      Bytes.copy(pieces(i), (at + done - starts(i)).toInt, target, offset + done, count)
      done += count
    }
  }

  /** Whether all of it lies in files that were mapped to be read. */
  def isMapped: Boolean = ready != null && ready.forall(_.isReadOnly)

  def toArray: Array[Byte] = {
    val array = new Array[Byte](Math.toIntExact(size))
    read(0, array, 0, array.length)
    array
  }

  private def splitInteger(at: Long, width: Int): Long =
    if (width == 1) byte(at).toLong else (splitInteger(at + 1, width - 1) << 8) | (byte(at) & 0xff)

  // Most loops go through the bytes in order. Threads may race on this, since any value is safe.
  private var lastPiece = 0

  private def pieceAt(at: Long): Int = {
    val last = lastPiece
    if (pieceCount == 1 || (at >= starts(last) && at < starts(last + 1))) last
    else {
      val found = Bytes.floor(starts, at)
      lastPiece = math.min(found, pieceCount - 1)
      found
    }
  }
}

object Bytes {
  val empty: Bytes = new Bytes(Array.empty, null)

  def apply(buffers: Iterable[ByteBuffer]): Bytes =
    new Bytes(
      buffers.filter(_.hasRemaining).map(_.slice.order(ByteOrder.LITTLE_ENDIAN)).toArray,
      null
    )

  def later(deferred: Deferred): Bytes = new Bytes(null, deferred)

  /** Wraps a full little-endian buffer with no copy. The caller must not use it again. */
  def whole(buffer: ByteBuffer): Bytes = {
    val pieces = new Array[ByteBuffer](1)
    pieces(0) = buffer
    buffer.clear()
    if (buffer.capacity == 0) empty else new Bytes(pieces, null)
  }

  // From Java 16 on, a buffer copies without a view for each row, which saves a fifth of the time.
  private val putAt: Option[MethodHandle] = {
    val (buffer, int) = (classOf[ByteBuffer], classOf[Int])
    val signature = MethodType.methodType(buffer, int, buffer, int, int)
    Try(MethodHandles.publicLookup.findVirtual(buffer, "put", signature)).toOption
  }

  private def copy(from: ByteBuffer, start: Int, to: ByteBuffer, at: Int, size: Int): ByteBuffer =
    if (from.hasArray && to.hasArray) {
      System.arraycopy(from.array, from.arrayOffset + start, to.array, to.arrayOffset + at, size)
      to
    } else
      putAt match {
        case Some(put) => put.invokeExact(to, at, from, start, size): ByteBuffer
        case None => window(to, at, at + size).put(window(from, start, start + size))
      }

  def wrap(array: Array[Byte]): Bytes = Bytes(Seq(ByteBuffer.wrap(array)))

  /** A view that is positioned on a range. Java 8 has no `slice` that takes one. */
  def window(buffer: ByteBuffer, from: Int, until: Int): ByteBuffer = {
    val view = buffer.duplicate
    view.limit(until).position(from)
    view
  }

  def concat(parts: Seq[Bytes]): Bytes = Bytes(parts.flatMap(_.buffers))

  /** Builds `count` integers of `width` bytes each from their indices. */
  def tabulate(count: Long, width: Int)(element: Long => Long): Bytes = {
    val out = new BytesBuilder(count * width)
    times(count)(i => out.integer(element(i), width))
    out.result()
  }

  /** Calls `body` with each block of the data's integers of `width` bytes, and its length. */
  def slabs(data: Bytes, width: Int)(body: (Array[Long], Int) => Unit): Unit = {
    val total = data.size / width
    val slab = new Array[Long](math.min(total, Packed.Slab.toLong).toInt)
    times((total + Packed.Slab - 1) / Packed.Slab) { number =>
      val count = math.min(total - number * Packed.Slab, Packed.Slab.toLong).toInt
      data.load(number * Packed.Slab, count, width, slab, 0)
      body(slab, count)
    }
  }

  /** Makes integers of `to` bytes from those of `from`, which `change` alters a block at a time.
    * It gets the block, the index of its first integer, and its length.
    */
  def mapSlabs(data: Bytes, from: Int, to: Int)(change: (Array[Long], Long, Int) => Unit): Bytes = {
    val out = new BytesBuilder(data.size / from * to)
    slabs(data, from) { (slab, count) =>
      change(slab, out.size / to, count)
      out.integers(slab, count, to)
    }
    out.result()
  }

  /** The index of the last element that is not above the value. */
  def floor(sorted: Array[Long], value: Long): Int = {
    var low = 0
    var span = sorted.length
    while (span > 1) { // written so that it compiles without a branch to mispredict
      val half = span >>> 1
      low = if (sorted(low + half) <= value) low + half else low
      span -= half
    }
    low
  }

  /** Calls `body` with each number from 0 until `count`, and boxes none. */
  def times(count: Long)(body: Long => Unit): Unit = {
    var i = 0L
    while (i < count) {
      body(i)
      i += 1
    }
  }
}

/** Builds `Bytes`. It grows by adding pieces, so it never copies what it holds. */
final class BytesBuilder(expectedSize: Long = 0, in: Room = Heap) {
  private var full = List.empty[ByteBuffer] // the last first
  private var fullSize = 0L
  private var piece = ByteBuffer.allocate(0)

  def size: Long = fullSize + piece.position()

  /** The current piece, with space for at least `bytes`. Callers may write at its position. */
  def room(bytes: Int): ByteBuffer = {
    if (piece.remaining < bytes) grow(bytes)
    piece
  }

  def integer(value: Long, width: Int): Unit = {
    val out = room(width)
    if (width == 8) out.putLong(value)
    else if (width == 4) out.putInt(value.toInt)
    else if (width == 2) out.putShort(value.toShort)
    else out.put(value.toByte)
  }

  def long(value: Long): Unit = room(8).putLong(value)
  def double(value: Double): Unit = room(8).putDouble(value)

  /** Appends the low `width` bytes of each of the first `count` values. */
  def integers(values: Array[Long], count: Int, width: Int): Unit = {
    val out = room(count * width)
    Packed.store(values, count, width, out, out.position())
    out.position(out.position() + count * width)
  }

  def append(source: Bytes, from: Long, length: Long): Unit = {
    var done = 0L
    while (done < length) {
      val out = room(1)
      val count = math.min(out.remaining.toLong, length - done).toInt
      source.read(from + done, out, out.position(), count)
      out.position(out.position() + count)
      done += count
    }
  }

  def append(source: Array[Byte], from: Int, length: Int): Unit = {
    var done = 0
    while (done < length) {
      val count = math.min(room(1).remaining, length - done)
      piece.put(source, from + done, count)
      done += count
    }
  }

  def zeros(length: Long): Unit = {
    var left = length
    while (left > 0) {
      val count = math.min(room(1).remaining.toLong, left).toInt
      piece.position(piece.position() + count) // a new piece is all zeros
      left -= count
    }
  }

  def result(): Bytes =
    if (fullSize == 0 && !piece.hasRemaining) Bytes.whole(piece.duplicate.order(piece.order))
    else Bytes((filled :: full).reverse)

  private def filled = Bytes.window(piece, 0, piece.position())

  private def grow(atLeast: Int): Unit = {
    fullSize = size
    if (fullSize > 0) full ::= filled
    // Unless the size is known, pieces stay below half a G1 region, and so are not "humongous".
    val wanted =
      if (expectedSize > fullSize) math.min(expectedSize - fullSize, 1L << 30)
      else math.min(math.max(fullSize, 256L), (256L << 10) - 64)
    piece = in.allocate(math.max(wanted.toInt, atLeast))
  }
}
