package ndbridge.internal.table

import ndbridge.shaded.jackson.databind.JsonNode
import ndbridge.internal.format.Json

/** What the commits of a dataset did to its rows. */
object History {

  /** Whether the table is unpartitioned, and no row has changed its number since an overwrite. */
  def hasSteadyNumbers(manifest: Manifest): Boolean = manifest.partitionBy.isEmpty && {
    val commits = manifest.history(skipDamage = true)
    val since =
      commits.drop(commits.lastIndexWhere(c => mode(c) == "overwrite" && !c.has("restored")))
    val first = version(since.head)
    val isWhole = (first == 1 || mode(since.head) == "overwrite" && !since.head.has("restored")) &&
      since.size == manifest.version - first + 1
    isWhole && since.zip(since.tail).forall { case (before, commit) =>
      commit.path("restored").asLong(first) >= first &&
      (mode(commit) != "delete" || rows(commit) == rows(before))
    }
  }

  /** Whether another version is of this dataset, and no commit between the two changed a row. */
  def hasRowsOf(manifest: Manifest, other: Long, seal: String, path: String): Boolean = {
    val (low, high) = (math.min(manifest.version, other), math.max(manifest.version, other))
    val newest = if (high == manifest.version) Some(manifest) else Versions.current(manifest.log)
    val commits = newest.toVector.flatMap(_.history(low - 1)).filter(version(_) <= high)
    def isThere = Provenance.folderOf(path) == Provenance.folderOf(manifest.log.store.location)
    commits.size > high - low && commits.zip(commits.tail).forall { case (before, commit) =>
      mode(commit).matches("tag|untag|compact|append|delete") && rows(commit) == rows(before)
    } && Versions.read(manifest.log, other).fold(isThere)(_.seal == seal)
  }

  private def mode(commit: JsonNode) = Json.text(commit, "mode")
  private def rows(commit: JsonNode) = Json.count(commit, "rows")
  private def version(commit: JsonNode) = Json.count(commit, "version")
}
