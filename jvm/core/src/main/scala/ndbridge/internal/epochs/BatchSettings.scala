package ndbridge.internal.epochs

import ndbridge.shaded.jackson.databind.JsonNode
import ndbridge.internal.Errors._
import ndbridge.internal.read.Rows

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
    streamBytes: Option[Long] = None, // the D of FORMAT.md, if a checkpoint gives it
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
  for (count <- streams) checkRange("streams", count.toLong, 1, 1L << 16)
  checkRange("prefetch", prefetch.toLong, 0)

  /** Refuses the options that only a shuffle obeys. A seed may be the last of them to be given. */
  def checkAllHaveEffect(): Unit = if (seed.isEmpty) {
    val advice = "has no effect on rows in stored order; call shuffled(seed), or leave it out"
    if (epoch != 0 && epochs.isEmpty && resume.isEmpty) invalid(s"epoch $advice")
    if (window.nonEmpty) invalid(s"window $advice")
  }

  /** Fills in `streams` and `window`. Refuses a bare `start` if that changes the order. */
  def withDefaults(source: Rows): BatchSettings = if (seed.isEmpty || streams.nonEmpty) this
  else {
    val old = window.getOrElse(Order.MostWindowRows)
    val isShared = worldSize > 1 && source.readers.exists(_.store.isRemote)
    val own = window.getOrElse(Order.defaultWindow(source))
    def shape(size: Int) = ((source.rows + size - 1) / size, math.min(size, Order.Stripes))
    if (start > 0 && (isShared || shape(own) != shape(old)))
      invalid(
        "start may have been saved under the order that releases up to 0.3.0 gave these rows by " +
          s"default; call resume in its place, or for that order, window($old).streams(1)"
      )
    if (isShared) copy(streams = Some(worldSize)) else copy(window = Some(own))
  }
}
