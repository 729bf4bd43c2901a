package ndbridge.internal.dataset

import ndbridge.internal.Errors._
import ndbridge.internal.format.Space

final case class ReadSettings(
    version: Option[Long] = None,
    verify: Boolean = true,
    cacheBytes: Long = Space.DefaultCacheBytes,
    conditions: Vector[Condition] = Vector.empty,
    storageOptions: Map[String, String] = Map.empty,
    wasLatest: Boolean = false // whether `version` was found, and not asked for
) {
  checkRange("the cache's bytes", cacheBytes, 0)

  def isUnpinned: Boolean = version.isEmpty || wasLatest

  def withStorageOption(key: String, value: String): ReadSettings =
    copy(storageOptions = storageOptions + (key -> value))
}
