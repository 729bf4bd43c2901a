package ndbridge.internal.format

import ndbridge.shaded.jackson.databind.JsonNode
import ndbridge.shaded.jackson.databind.node.ObjectNode
import ndbridge.NewerFormatException
import ndbridge.internal.Errors._

/** Who must know a feature. Writers must also know every feature that readers need. */
sealed abstract class Role(val name: String) { def key: String = s"${name}_features" }
case object Readers extends Role("reader")
case object Writers extends Role("writer")

final case class Feature(name: String, meaning: String, neededBy: Role)

/** The format's version and optional features: see "Growth" in FORMAT.md. */
object Features {
  private val Format = 1
  private val Newer = "written by a newer ndbridge: it needs"

  val Zstd: Feature = Feature("zstd", "tensors may be encoded, and text coded by row", Readers)
  val Log: Feature = Feature("log", "the past is in files that manifests refer to", Readers)
  val Partitions: Feature = Feature("partitions", "each shard's key orders the rows", Readers)
  val Merge: Feature = Feature("merge", "a shard may lack a column, which is null there", Readers)
  val Retyped: Feature = Feature("retyped", "a shard may store nulls under another type", Readers)
  val Columns: Feature = Feature("columns", "some of a shard's columns are in other files", Readers)
  val Tags: Feature = Feature("tags", "versions with a name outlive a vacuum", Writers)

  /** Every feature that this release knows. Only tests assign to it. */
  @volatile var table: Seq[Feature] = Seq(Zstd, Log, Partitions, Merge, Retyped, Columns, Tags)

  /** The first keys of a new header or manifest. */
  def plain: ObjectNode = Json.obj("format" -> Format, Readers.key -> Nil, Writers.key -> Nil)

  /** The document with the used features added to those that it names already. */
  def declare(document: ObjectNode, used: Set[Feature]): ObjectNode =
    Seq[Role](Readers, Writers).foldLeft(document) { (sofar, role) =>
      val added = used.filter(_.neededBy == Readers || role == Writers).map(_.name)
      val names = Json.list(sofar, role.key).map(_.asText) ++ added
      Json.updated(sofar, role.key -> names.distinct.sorted)
    }

  def uses(document: JsonNode, feature: Feature): Boolean =
    Json.list(document, feature.neededBy.key).flatMap(find).contains(feature)

  def find(name: JsonNode): Option[Feature] = table.find(_.name == name.textValue)

  /** Throws unless this release knows all that the document asks of this role. */
  def check(document: JsonNode, role: Role): Unit = {
    def newer(need: String) = throw new NewerFormatException(s"$Newer $need; upgrade ndbridge")
    val version = Json.count(document, "format")
    if (version < 1) damaged("there is no format version 0")
    if (version > Format) newer(s"format version $version, and this release knows $Format")
    val unknown = Json.list(document, role.key).filter(find(_).isEmpty)
    if (unknown.nonEmpty) newer(s"the ${role.name} features ${unknown.mkString("[", ",", "]")}")
  }
}
