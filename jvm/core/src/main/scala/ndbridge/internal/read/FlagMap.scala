package ndbridge.internal.read

import java.lang.Long.{bitCount, numberOfTrailingZeros}

import ndbridge.internal.arrays.Bytes
import ndbridge.internal.read.FlagMap.{Block, countIn}

/** Knows how many rows it keeps of each block of its parent, and works out which when asked.
  * `word` gives the flags of 64 rows from a multiple of 64 on. Those past the end may be anything.
  */
final class FlagMap private (counts: Array[Short], word: Long => Long)
    extends Pieced(FlagMap.startsOf(counts)) {
  def rises: Boolean = true

  protected def takeFrom(block: Int, wanted: Array[Long]): Array[Long] = {
    val found = new Array[Long](wanted.length)
    var first = block * Block - 64
    var flags, passed = 0L
    var i = 0
    while (i < found.length)
      if (flags == 0) {
        first += 64
        flags = word(first)
      } else if (passed < wanted(i)) {
        flags &= flags - 1
        passed += 1
      } else {
        found(i) = first + numberOfTrailingZeros(flags)
        i += 1
      }
    found
  }

  def before(bound: Long): Long =
    if (bound <= 0) 0
    else if (bound >= counts.length * Block) rows
    else {
      val block = (bound / Block).toInt
      math.min(starts(block) + countIn(block, bound, word), starts(block + 1))
    }
}

object FlagMap {
  final val Block = 4096L // serialized counts rest on it

  def apply(flags: Flags, parentRows: Long): FlagMap = flags match {
    case Flags.Drawn(salt, low, high, counts) =>
      def word(first: Long) = {
        var (bits, i) = (0L, 0)
        while (i < 64) {
          val draw = Hashes.draw(salt, first + i)
          bits |= ((low - 1 - draw) & (draw - high)) >>> 63 << i // no branch to mispredict
          i += 1
        }
        bits
      }
      new FlagMap(counts, word)
    case Flags.Coded(planes, code) =>
      def word(first: Long) = {
        var bits = -1L
        for (p <- planes.indices) bits &= planes(p)((first >> 6).toInt) ^ ((code >> p & 1) - 1L)
        bits
      }
      val counts = new Array[Short](blocks(parentRows))
      for (block <- counts.indices) counts(block) = countIn(block, parentRows, word).toShort
      new FlagMap(counts, word)
  }

  def blocks(rows: Long): Int = Math.toIntExact((rows + Block - 1) / Block)

  /** Builds the bit planes of `Flags.Coded`. `fill` gets a function that sets a row's code. */
  def planes(rows: Long, bits: Int)(fill: ((Long, Int) => Unit) => Unit): Array[Array[Long]] = {
    val planes = Array.ofDim[Long](bits, Math.toIntExact(blocks(rows) * Block / 64))
    fill { (row, code) =>
      var p = 0
      while (p < bits) {
        planes(p)((row >> 6).toInt) |= (code >> p & 1L) << (row & 63).toInt
        p += 1
      }
    }
    planes
  }

  /** The rows to which `fill` gives the code 1. */
  def marked(rows: Long)(fill: ((Long, Int) => Unit) => Unit): Flags =
    Flags.Coded(planes(rows, 1)(fill), 1)

  private def startsOf(counts: Array[Short]) = {
    val starts = new Array[Long](counts.length + 1)
    for (block <- counts.indices) starts(block + 1) = starts(block) + counts(block)
    starts
  }

  /** Counts the flags that are set in a block, before the row `stop`. */
  private def countIn(block: Int, stop: Long, word: Long => Long): Int = {
    var count = 0
    Bytes.times(math.min(Block, stop - block * Block + 63) / 64) { i =>
      val first = block * Block + 64 * i
      count += bitCount(word(first) << math.max(0, first + 64 - stop).toInt)
    }
    count
  }
}
