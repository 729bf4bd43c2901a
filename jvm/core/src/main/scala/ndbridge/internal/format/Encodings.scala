package ndbridge.internal.format

import java.lang.{Double => JDouble, Float => JFloat}

import scala.util.control.ControlThrowable

import ndbridge.internal.arrays.Bytes

/** Thrown when an encoding cannot give the elements back exactly. */
final class Unfit extends ControlThrowable

/** Turns a chunk's elements of `size` bytes, in place, into words that compress well. */
sealed abstract class Encoding(val name: String) {
  def encode(chunk: Planes, size: Int): Array[Byte]
}

object Bits extends Encoding("bits") {
  def encode(chunk: Planes, size: Int): Array[Byte] = chunk.pack(size)
}

/** Stores doubles as float32 where that is exact. NaN is unfit: casts differ on its payload. */
object Float32 extends Encoding("float32") {
  def encode(chunk: Planes, size: Int): Array[Byte] = {
    val words = chunk.words
    var i = 0
    while (i < chunk.count) {
      val wide = JDouble.longBitsToDouble(words(i))
      if (wide.toFloat.toDouble != wide) throw new Unfit
      words(i) = JFloat.floatToRawIntBits(wide.toFloat).toLong
      i += 1
    }
    chunk.pack(4)
  }
}

/** For offsets, ids and times: each element less the one before, with the sign as the low bit. */
object Delta extends Encoding("delta") {
  def encode(chunk: Planes, size: Int): Array[Byte] = {
    val words = chunk.words
    val first = words(0)
    val unused = 64 - 8 * size
    var previous = first
    var i = 0
    while (i < chunk.count) {
      val step = (words(i) - previous) << unused >> unused
      previous = words(i)
      words(i) = (step << 1) ^ (step >> 63)
      i += 1
    }
    val bytes = chunk.pack(size, skipped = size)
    for (k <- 0 until size) bytes(k) = (first >>> 8 * k).toByte
    bytes
  }
}

/** Stores each element as its place among a tensor's distinct entries, and adds new ones. */
final class Dictionary(private var entries: Array[Long]) extends Encoding("dictionary") {
  private var used = entries.length
  private var slots: Array[Int] = _ // a hash table of each entry's place plus one
  private var shift = 0

  def length: Int = used
  def entry(code: Int): Long = entries(code)
  def toBytes(size: Int): Bytes = Bytes.tabulate(used.toLong, size)(i => entries(i.toInt))

  def encode(chunk: Planes, size: Int): Array[Byte] = {
    toCodes(chunk.words, chunk.count)
    chunk.pack(4)
  }

  def toCodes(words: Array[Long], count: Int): Unit = {
    if (slots == null) grow()
    var i = 0
    while (i < count) {
      val code = slots(slotOf(words(i))) - 1
      words(i) = (if (code >= 0) code else add(words(i))).toLong
      i += 1
    }
  }

  /** The slot that holds the word, or else the free one where it belongs. */
  private def slotOf(word: Long): Int = {
    var slot = ((word ^ word >>> 32) * 0x9e3779b97f4a7c15L >>> shift).toInt
    while (slots(slot) != 0 && entries(slots(slot) - 1) != word)
      slot = (slot + 1) & slots.length - 1
    slot
  }

  private def add(word: Long): Int = {
    if (used >= Dictionary.MaxEntries) throw new Unfit
    if (used == entries.length) grow()
    slots(slotOf(word)) = used + 1
    entries(used) = word
    used += 1
    used - 1
  }

  private def grow(): Unit = {
    entries = java.util.Arrays.copyOf(entries, math.max(2 * Integer.highestOneBit(used), 2048))
    slots = new Array[Int](4 * entries.length)
    shift = 64 - Integer.numberOfTrailingZeros(slots.length)
    Bytes.times(used.toLong)(code => slots(slotOf(entries(code.toInt))) = code.toInt + 1)
  }
}

object Dictionary {
  val MaxEntries: Int = 1 << 17
}
