package ndbridge.internal.epochs

import ndbridge.shaded.jackson.databind.JsonNode
import ndbridge.internal.Errors._

final case class BatchSettings(
    size: Int,
    columns: Seq[String],
    seed: Option[Long] = None,
    epoch: Long = 0,
    epochs: Option[Long] = None, // the first that is not run; by default the one after `epoch`
    rank: Int = 0,
    worldSize: Int = 1,
    start: Long = 0,
    dropLast: Boolean = false,
    window: Option[Int] = None,
    streams: Option[Int] = None,
    prefetch: Int = 2,
    resume: Option[JsonNode] = None, // a checkpoint that is yet to be checked
    isEpochGiven: Boolean = false,
    isStartGiven: Boolean = false
) {
  checkRange("the batch size", size.toLong, 1)
  checkRange("epoch", epoch, 0)
  for (count <- epochs) checkRange("epochs", count, 0, Int.MaxValue.toLong)
  checkRange("the world size", worldSize.toLong, 1)
  checkRange("rank", rank.toLong, 0, worldSize - 1L)
  for (rows <- window) checkRange("window", rows.toLong, 1, 1L << 30)
  for (count <- streams) {
    checkRange("streams", count.toLong, 1, 1L << 16)
    if (count % worldSize != 0)
      invalid(s"the world size must divide streams, found $worldSize and $count")
  }
  checkRange("prefetch", prefetch.toLong, 0)

  /** Refuses the options that only a shuffle obeys. A seed may be the last of them to be given. */
  def checkAllHaveEffect(): Unit = if (seed.isEmpty) {
    val advice = "has no effect on rows in stored order; call shuffled(seed), or leave it out"
    if (epoch != 0 && epochs.isEmpty && resume.isEmpty) invalid(s"epoch $advice")
    if (window.nonEmpty) invalid(s"window $advice")
  }
}
