package ndbridge.internal.read

import java.util.Arrays

import ndbridge.internal.arrays.Bytes

/** `hash` and `perm` of FORMAT.md, on which orders and splits rest. */
object Hashes {

  /** SplitMix64. */
  def hash(key: Long, number: Long): Long = {
    var z = key + (number + 1) * 0x9e3779b97f4a7c15L
    z = (z ^ (z >>> 30)) * 0xbf58476d1ce4e5b9L
    z = (z ^ (z >>> 27)) * 0x94d049bb133111ebL
    z ^ (z >>> 31)
  }

  /** A fraction, in units of 2^-53. */
  def draw(salt: Long, code: Long): Long = hash(salt, code) >>> 11

  // Each number is packed into the low bits of its hash, so that one array of longs is sorted.
  def permutation(key: Long, count: Int): Array[Long] = {
    // Hashes are spread evenly, so dealing them into buckets leaves little to sort.
    val buckets = count / 16 + 1
    def bucketOf(hashed: Long) = ((hashed >>> 33) * buckets >>> 31).toInt
    val bounds = new Array[Int](buckets + 1)
    Bytes.times(count.toLong)(i => bounds(bucketOf(hash(key, i))) += 1)
    for (bucket <- 1 to buckets) bounds(bucket) += bounds(bucket - 1)
    val packed = new Array[Long](count)
    Bytes.times(count.toLong) { i =>
      val hashed = hash(key, i)
      bounds(bucketOf(hashed)) -= 1
      packed(bounds(bucketOf(hashed))) = (hashed >>> 33 << 32) | i
    }
    for (bucket <- 0 until buckets) Arrays.sort(packed, bounds(bucket), bounds(bucket + 1))
    Arrays.setAll(packed, (i: Int) => packed(i) & 0xffffffffL)
    packed
  }
}
