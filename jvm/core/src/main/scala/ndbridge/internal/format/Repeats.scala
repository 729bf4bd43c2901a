package ndbridge.internal.format

import java.nio.{ByteBuffer, ByteOrder}
import java.util.Arrays
import java.util.stream.LongStream

import ndbridge.internal.Errors._
import ndbridge.internal.arrays.{Bytes, BytesBuilder, Selection, Text}

/** Finds text whose rows repeat, so that each distinct row can be stored once. */
object Repeats {
  val MaxRows: Int = 1 << 16
  val MaxRowBytes = 1024
  private val SlabRows = 1024

  /** The distinct rows, and each row's place among them as an int32; or None if too few repeat. */
  def asCodes(text: Text): Option[(Text, Bytes)] =
    if (text.rows < 64) None else Compress.unlessUnfit(new Coder(text).result)

  /** The rows that the codes stand for. */
  def expanded(entries: Text, codes: Bytes, space: Space): Text = {
    val (bytes, chunk) = (entries.data.toArray, Planes.get)
    val starts =
      LongStream.rangeClosed(0, entries.rows).mapToInt(entries.offsets.long(_).toInt).toArray
    val (rows, offsets) = (codes.size / 4, new BytesBuilder(2 * codes.size + 8))
    var total = 0L
    offsets.long(0)
    val pieces = (0L until rows by Planes.MaxWords.toLong).map { first =>
      chunk.load(codes, 4, first, math.min(Planes.MaxWords.toLong, rows - first).toInt)
      val (before, words) = (total, chunk.words)
      Bytes.times(chunk.count.toLong) { i =>
        val code = words(i.toInt)
        if (code >= starts.length - 1) damaged(s"a code lies outside the ${entries.rows} entries")
        total += starts(code.toInt + 1) - starts(code.toInt)
        offsets.long(total)
      }
      val out = space.allocate((total - before).toInt)
      Bytes.times(chunk.count.toLong) { i =>
        val code = words(i.toInt).toInt
        out.put(bytes, starts(code), starts(code + 1) - starts(code))
      }
      Bytes.window(out, 0, out.position())
    }
    entries.copy(offsets = offsets.result(), data = Bytes(pieces))
  }

  private final class Coder(text: Text) {
    private val limit = math.min(MaxRows.toLong, text.rows / 4).toInt
    private val dictionary = new Dictionary(Array.empty, limit) // of the rows' hashes
    private val (firstRows, entries) = (new Array[Long](limit), new Array[Array[Long]](limit))
    private val bounds = new Array[Int](SlabRows + 1)
    private var slab = ByteBuffer.allocate(0)
    private val chunk = Planes.get

    def result: (Text, Bytes) = {
      val codes = new BytesBuilder
      for (first <- 0L until text.rows by SlabRows.toLong) {
        val rows = math.min(SlabRows.toLong, text.rows - first).toInt
        load(first, rows)
        Bytes.times(rows.toLong)(i => chunk.words(i.toInt) = hash(i.toInt))
        dictionary.toCodes(chunk.words, rows)
        Bytes.times(rows.toLong)(i => check(i.toInt, chunk.words(i.toInt).toInt, first))
        chunk.count = rows
        chunk.store(codes.room(4 * rows), 4)
      }
      (text.take(Selection.of(Arrays.copyOf(firstRows, dictionary.length))), codes.result())
    }

    private def load(first: Long, rows: Int): Unit = {
      chunk.load(text.offsets, 8, first, rows + 1)
      val offsets = chunk.words
      Bytes.times(rows.toLong) { i =>
        if (offsets(i.toInt + 1) - offsets(i.toInt) > MaxRowBytes) throw new Unfit
        bounds(i.toInt + 1) = (offsets(i.toInt + 1) - offsets(0)).toInt
      }
      if (slab.capacity < bounds(rows) + 8) // rows are read in whole longs
        slab = ByteBuffer.allocate(2 * bounds(rows) + 8).order(ByteOrder.LITTLE_ENDIAN)
      text.data.read(offsets(0), slab.array, 0, bounds(rows))
    }

    /** Up to 8 bytes of a row that ends at `end`. */
    private def word(at: Int, end: Int): Long = slab.getLong(at) << 8 * math.max(at + 8 - end, 0)

    private def hash(row: Int): Long = {
      val end = bounds(row + 1)
      var at = bounds(row)
      var mixed = (end - at).toLong
      while (at < end) {
        mixed = (mixed * 0xbf58476d1ce4e5b9L ^ word(at, end)) * 0x94d049bb133111ebL
        mixed ^= mixed >>> 29
        at += 8
      }
      mixed
    }

    /** Keeps the row if its code is new. Gives up if two rows share a hash. */
    private def check(row: Int, code: Int, first: Long): Unit = {
      val start = bounds(row)
      val end = bounds(row + 1)
      if (entries(code) == null) { // its length, and then its words
        entries(code) = ((end - start).toLong +: (start until end by 8).map(word(_, end))).toArray
        firstRows(code) = first + row
      }
      val entry = entries(code)
      if (entry(0) != end - start) throw new Unfit
      var different = 0L
      var i = 1
      while (i < entry.length) { different |= entry(i) ^ word(start + 8 * i - 8, end); i += 1 }
      if (different != 0) throw new Unfit
    }
  }
}
