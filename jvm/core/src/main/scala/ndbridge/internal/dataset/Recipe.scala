package ndbridge.internal.dataset

import ndbridge.NdDataset

// Serialized forms hold the names of this package's classes and fields, so none may move.

/** How a dataset or a subset was made, which is all that is serialized of it. */
@SerialVersionUID(-6823856739240299745L) // the one that the JVM worked out for 0.2.0
sealed abstract class Recipe extends Serializable {

  /** The key and the seed of each split by a key that chose the rows. */
  def draws: Set[(String, Long)] = this match {
    case Recipe.Flagged(of, _, draw) => of.draws ++ draw
    case Recipe.Matching(of, _) => of.draws
    case Recipe.Chosen(of, _) => of.draws
    case Recipe.Between(of, _, _) => of.draws
    case Recipe.Joined(parts) => parts.flatMap(_.draws).toSet
    case _: Recipe.Opened | _: Recipe.Part => Set.empty // a `Part` is restored as `Flagged`
  }
}

object Recipe {

  /** `seal` is the manifest's, or null in what 0.2.0 serialized. */
  @SerialVersionUID(1L)
  final case class Opened(path: String, settings: ReadSettings, seal: String) extends Recipe

  @SerialVersionUID(1L)
  final case class Matching(of: Recipe, condition: Condition) extends Recipe

  @SerialVersionUID(1L)
  final case class Chosen(of: Recipe, numbers: Array[Long]) extends Recipe

  @SerialVersionUID(1L)
  final case class Between(of: Recipe, start: Long, stop: Long) extends Recipe

  @SerialVersionUID(1L)
  final case class Flagged(of: Recipe, flags: Flags, draw: Option[(String, Long)]) extends Recipe

  /** A part of a split as 0.2.0 serialized it, which must be dealt again. */
  @SerialVersionUID(1L)
  final case class Part(
      of: Recipe,
      fractions: Array[Double],
      seed: Long,
      key: Option[String],
      part: Int
  ) extends Recipe

  @SerialVersionUID(1L)
  final case class Joined(parts: Vector[Recipe]) extends Recipe
}

/** Which rows a mask or a part of a split keeps. */
@SerialVersionUID(1L)
sealed abstract class Flags extends Serializable

object Flags {

  /** Those whose number draws from `low` until `high`, with how many do in each block. */
  @SerialVersionUID(1L)
  final case class Drawn(salt: Long, low: Long, high: Long, counts: Array[Short]) extends Flags

  /** Those with this code. A plane holds one bit of every row's code, so parts share their planes. */
  @SerialVersionUID(1L)
  final case class Coded(planes: Array[Array[Long]], code: Int) extends Flags
}

@SerialVersionUID(1L)
final class SerializedDataset(recipe: Recipe, view: ReadView) extends Serializable {
  protected def readResolve(): AnyRef = NdDataset.restored(recipe, view)
}
