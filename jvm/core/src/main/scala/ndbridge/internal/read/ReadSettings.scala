package ndbridge.internal.read

import ndbridge.internal.Errors._
import ndbridge.internal.format.Space
import ndbridge.internal.stores.StoreSettings
import ndbridge.internal.table.Condition

/** The options of `open`, apart from how columns are shown. */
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

  def store: StoreSettings = StoreSettings(storageOptions, cacheBytes)

  def withStorageOption(key: String, value: String): ReadSettings =
    copy(storageOptions = storageOptions + (key -> value))
}
