package ndbridge.internal.arrays

import java.nio.{ByteBuffer, ByteOrder}

import scala.collection.mutable.ArrayBuffer

/** Immutable little-endian bytes of any length, in pieces, since a ByteBuffer ends at 2 GiB.
  * Slicing and joining copy nothing.
  */
final class Bytes private (ready: Array[ByteBuffer], later: Gather) {
  private val pieceCount = if (later == null) ready.length else 1
  private val starts = new Array[Long](pieceCount + 1)
  for (i <- 0 until pieceCount)
    starts(i + 1) = starts(i) + (if (later == null) ready(i).capacity else later.size)

  val size: Long = starts(pieceCount)

  /** The rows that these bytes stand for, if they are copied only when they are first read. */
  def gather: Option[Gather] = Option(later)

  private def pieces(i: Int): ByteBuffer = if (later == null) ready(i) else later.onHeap

  /** Each piece, with a position of its own. */
  def buffers: Iterator[ByteBuffer] =
    Iterator.tabulate(pieceCount)(pieces(_).duplicate.order(ByteOrder.LITTLE_ENDIAN))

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
    if (at + width > starts(i + 1)) acrossPieces(at, width)
    else if (width == 8) pieces(i).getLong(offset)
    else if (width == 4) pieces(i).getInt(offset).toLong
    else if (width == 2) pieces(i).getShort(offset).toLong
    else pieces(i).get(offset).toLong
  }

  /** Element `index` of an array of longs. */
  def long(index: Long): Long = integer(index * 8, 8)

  def read(at: Long, target: Array[Byte], offset: Int, length: Int): Unit = {
    var done = 0
    while (done < length) {
      val i = pieceAt(at + done)
      val count = math.min((length - done).toLong, starts(i + 1) - at - done).toInt
      val piece = pieces(i)
      val from = (at + done - starts(i)).toInt
      if (piece.hasArray)
        System.arraycopy(piece.array, piece.arrayOffset + from, target, offset + done, count)
      else Bytes.window(piece, from, from + count).get(target, offset + done, count)
      done += count
    }
  }

  /** Notes each row's piece, and its offset in it. False if a row lies in two pieces. */
  def locate(rows: Array[Long], rowBytes: Int, in: Array[ByteBuffer], at: Array[Int]): Boolean = {
    var areWhole = true
    Bytes.times(rows.length.toLong) { row =>
      val start = rows(row.toInt) * rowBytes
      val i = Bytes.floor(starts, start)
      in(row.toInt) = pieces(i)
      at(row.toInt) = (start - starts(i)).toInt
      areWhole &= start + rowBytes <= starts(i + 1)
    }
    areWhole
  }

  def toArray: Array[Byte] = {
    val array = new Array[Byte](Math.toIntExact(size))
    read(0, array, 0, array.length)
    array
  }

  private def acrossPieces(at: Long, width: Int): Long =
    if (width == 1) byte(at).toLong else (acrossPieces(at + 1, width - 1) << 8) | (byte(at) & 0xff)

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

  def later(gather: Gather): Bytes = new Bytes(null, gather)

  def wrap(array: Array[Byte]): Bytes = Bytes(Seq(ByteBuffer.wrap(array)))

  /** A view that is positioned on a range. Java 8 has no `slice` that takes one. */
  def window(buffer: ByteBuffer, from: Int, until: Int): ByteBuffer = {
    val view = buffer.duplicate
    view.limit(until).position(from)
    view
  }

  def concat(parts: Seq[Bytes]): Bytes = Bytes(parts.flatMap(_.buffers))

  /** `count` integers of `width` bytes each. */
  def tabulate(count: Long, width: Int)(element: Long => Long): Bytes = {
    val out = new BytesBuilder(count * width)
    times(count)(i => out.integer(element(i), width))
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

  /** A loop over longs that boxes nothing. */
  def times(count: Long)(body: Long => Unit): Unit = {
    var i = 0L
    while (i < count) {
      body(i)
      i += 1
    }
  }
}

/** Builds `Bytes`. It grows by adding pieces, so it never copies what it holds. */
final class BytesBuilder(expectedSize: Long = 0) {
  private val full = ArrayBuffer.empty[ByteBuffer]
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

  def append(source: Bytes, from: Long, length: Long): Unit = {
    var done = 0L
    while (done < length) {
      val out = room(1)
      val count = math.min(out.remaining.toLong, length - done).toInt
      source.read(from + done, out.array, out.position(), count)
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

  def result(): Bytes = Bytes(full :+ filled)

  private def filled = Bytes.window(piece, 0, piece.position())

  private def grow(atLeast: Int): Unit = {
    fullSize = size
    full += filled
    // Unless the size is known, pieces stay below half a G1 region, and so are not "humongous".
    val wanted =
      if (expectedSize > fullSize) math.min(expectedSize - fullSize, 1L << 30)
      else math.min(math.max(fullSize, 256L), (256L << 10) - 64)
    piece = ByteBuffer.allocate(math.max(wanted.toInt, atLeast)).order(ByteOrder.LITTLE_ENDIAN)
  }
}
