package ndbridge.internal.format

import java.nio.{ByteBuffer, ByteOrder}
import java.util.Arrays

import ndbridge.internal.arrays.{Bytes, BytesBuilder, Selection, Text}

/** Finds text whose rows repeat, so that each distinct row can be stored once. */
object Repeats {
  val MaxRows: Int = 1 << 16
  val MaxRowBytes = 1024
  private val SlabRows = 1024

  /** The distinct rows, and each row's place among them as an int32; or None if too few repeat. */
  def asCodes(text: Text): Option[(Text, Bytes)] =
    if (text.rows < 64) None else Compress.unlessUnfit(new Coder(text).result)

  // A row's head is read as four longs, whatever its length, since a branch on that is mispredicted.
  private val HeadBytes = 32
  private val HeadMasks = Array.tabulate(4 * (HeadBytes + 1)) { i =>
    val bytes = math.max(i / 4 - 8 * (i % 4), 0)
    if (bytes >= 8) -1L else (1L << 8 * bytes) - 1
  }

  private final class Coder(text: Text) {
    private val limit = math.min(MaxRows.toLong, text.rows / 4).toInt
    private val slots = new Array[Int](4 * Integer.highestOneBit(limit)) // each code plus one
    private val shift = 64 - Integer.numberOfTrailingZeros(slots.length)
    private val heads = new Array[Long](5 * limit) // of each entry: its length, and then its head
    private val tails = new Array[Array[Long]](limit)
    private val firstRows = new Array[Long](limit)
    private var used = 0
    private val masks = HeadMasks
    private val chunk = Planes.get

    def result: (Text, Bytes) = {
      val codes = new BytesBuilder
      var slab = ByteBuffer.allocate(0)
      for (first <- 0L until text.rows by SlabRows.toLong) {
        val rows = math.min(SlabRows.toLong, text.rows - first).toInt
        chunk.load(text.offsets, 8, first, rows + 1)
        val bytes = chunk.words(rows) - chunk.words(0)
        if (bytes > rows * MaxRowBytes) throw new Unfit
        if (slab.capacity < bytes + HeadBytes)
          slab = ByteBuffer.allocate(2 * bytes.toInt + HeadBytes).order(ByteOrder.LITTLE_ENDIAN)
        text.data.read(chunk.words(0), slab.array, 0, bytes.toInt)
        addCodes(slab, first, rows, codes.room(4 * rows))
      }
      (text.take(Selection.of(Arrays.copyOf(firstRows, used))), codes.result())
    }

    private def addCodes(slab: ByteBuffer, first: Long, rows: Int, out: ByteBuffer): Unit = {
      val offsets = chunk.words
      val start = out.position()
      var i = 0
      while (i < rows) {
        val at = (offsets(i) - offsets(0)).toInt
        val length = (offsets(i + 1) - offsets(i)).toInt
        out.putInt(start + 4 * i, codeOf(slab, at, length, first + i))
        i += 1
      }
      out.position(start + 4 * rows)
    }

    private def codeOf(slab: ByteBuffer, at: Int, length: Int, row: Long): Int = {
      val mask = 4 * math.min(length, HeadBytes)
      val a = slab.getLong(at) & masks(mask)
      val b = slab.getLong(at + 8) & masks(mask + 1)
      val c = slab.getLong(at + 16) & masks(mask + 2)
      val d = slab.getLong(at + 24) & masks(mask + 3)
      var hash = mixBits(mixBits(a + length) + b) + mixBits(mixBits(c) - d) * 31
      var next = HeadBytes
      while (next < length) { hash = mixBits(hash + tailWord(slab, at, next, length)); next += 8 }
      var slot = (hash * 0x9e3779b97f4a7c15L >>> shift).toInt
      while (slots(slot) != 0) {
        val code = slots(slot) - 1
        val head = 5 * code
        val different = heads(head) ^ length | heads(head + 1) ^ a | heads(head + 2) ^ b |
          heads(head + 3) ^ c | heads(head + 4) ^ d
        if (different == 0 && (length <= HeadBytes || hasTail(slab, at, length, tails(code))))
          return code
        slot = (slot + 1) & slots.length - 1
      }
      slots(slot) = used + 1
      addEntry(Array(length.toLong, a, b, c, d), slab, at, row)
    }

    private def addEntry(head: Array[Long], slab: ByteBuffer, at: Int, row: Long): Int = {
      val length = head(0).toInt
      if (used == limit || length > MaxRowBytes) throw new Unfit
      System.arraycopy(head, 0, heads, 5 * used, 5)
      if (length > HeadBytes) {
        tails(used) = new Array[Long]((length - HeadBytes + 7) / 8)
        Arrays.setAll(tails(used), (i: Int) => tailWord(slab, at, HeadBytes + 8 * i, length))
      }
      firstRows(used) = row
      used += 1
      used - 1
    }

    private def hasTail(slab: ByteBuffer, at: Int, length: Int, tail: Array[Long]): Boolean = {
      var i = 0
      while (i < tail.length && tail(i) == tailWord(slab, at, HeadBytes + 8 * i, length)) i += 1
      i == tail.length
    }

    /** Up to 8 bytes of the row at `at`, from its byte `from`. */
    private def tailWord(slab: ByteBuffer, at: Int, from: Int, length: Int): Long =
      slab.getLong(at + from) << 8 * math.max(from + 8 - length, 0)

    private def mixBits(word: Long): Long = {
      val product = (word ^ word >>> 32) * 0xbf58476d1ce4e5b9L
      product ^ product >>> 29
    }
  }
}
