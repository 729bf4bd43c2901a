package ndbridge.internal.read

import ndbridge.internal.arrays.Parallel

/** `hash` and `perm` of FORMAT.md, on which orders and splits rest. */
object Hashes {

  /** SplitMix64. */
  def hash(key: Long, number: Long): Long = {
    var z = key + (number + 1) * 0x9e3779b97f4a7c15L
    z = (z ^ (z >>> 30)) * 0xbf58476d1ce4e5b9L
    z = (z ^ (z >>> 27)) * 0x94d049bb133111ebL
    z ^ (z >>> 31)
  }

  /** Hashes the code to a fraction from 0 until 1, in units of 2^-53. */
  def draw(salt: Long, code: Long): Long = hash(salt, code) >>> 11

  // Each number is packed into the low bits of its hash, so that one array of longs is sorted.
  def permutation(key: Long, count: Int): Array[Long] = {
    // Hashes are spread evenly, so dealing them into buckets leaves little to sort.
    val bits = 32 - Integer.numberOfLeadingZeros(count >> 12)
    val shares = if (count < (1 << 16)) 1 else Shares
    val next = Array.ofDim[Int](shares, 1 << bits)
    val packed = new Array[Long](count)
    def deal(isCounting: Boolean): Unit = Parallel.times(shares) { share =>
      val places = next(share)
      val end = count * (share + 1L) / shares
      var i = count.toLong * share / shares
      while (i < end) {
        val top = hash(key, i) >>> 33
        val bucket = (top >>> 31 - bits).toInt
        if (!isCounting) packed(places(bucket)) = top << 32 | i
        places(bucket) += 1
        i += 1
      }
    }
    deal(isCounting = true)
    val bounds = new Array[Int]((1 << bits) + 1)
    for (bucket <- 0 until 1 << bits) bounds(bucket + 1) = next.foldLeft(bounds(bucket)) {
      (at, own) =>
        val end = at + own(bucket)
        own(bucket) = at
        end
    }
    deal(isCounting = false)
    Parallel.times(1 << bits, shares > 1)(i => sortBucket(packed, bounds(i), bounds(i + 1), bits))
    packed
  }

  private val Shares = 4

  /** Deals by the bits after those that the bucket shares, sorts the rest, and drops the hashes. */
  private def sortBucket(packed: Array[Long], start: Int, stop: Int, shared: Int): Unit = {
    val bits = 33 - Integer.numberOfLeadingZeros(stop - start)
    val (shift, mask) = (63 - shared - bits, (1 << bits) - 1)
    val (places, dealt) = (new Array[Int](mask + 2), new Array[Long](stop - start))
    var i = start
    while (i < stop) { places(((packed(i) >>> shift).toInt & mask) + 1) += 1; i += 1 }
    var sum = 0
    i = 0
    while (i <= mask) { sum += places(i); places(i) = sum; i += 1 }
    i = start
    while (i < stop) {
      val slot = (packed(i) >>> shift).toInt & mask
      dealt(places(slot)) = packed(i)
      places(slot) += 1
      i += 1
    }
    i = 1
    while (i < dealt.length) {
      val value = dealt(i)
      var at = i
      while (at > 0 && dealt(at - 1) > value) { dealt(at) = dealt(at - 1); at -= 1 }
      dealt(at) = value
      i += 1
    }
    i = 0
    while (i < dealt.length) { packed(start + i) = dealt(i) & 0xffffffffL; i += 1 }
  }
}
