package ndbridge.internal.read

import ndbridge.NdDataset
import ndbridge.internal.table.{Condition}

/** How a dataset or a subset was made, which is all that is serialized of it. */
sealed abstract class Recipe extends Serializable {

  /** The key and the seed of each split by a key that chose the rows. */
  def draws: Set[(String, Long)] = this match {
    case Recipe.Flagged(of, _, draw) => of.draws ++ draw
    case Recipe.Matching(of, _) => of.draws
    case Recipe.Chosen(of, _) => of.draws
    case Recipe.Between(of, _, _) => of.draws
    case Recipe.Joined(parts) => parts.flatMap(_.draws).toSet
    case _: Recipe.Opened => Set.empty
  }
}

object Recipe {

  final case class Opened(path: String, settings: ReadSettings, seal: String) extends Recipe

  final case class Matching(of: Recipe, condition: Condition) extends Recipe

  final case class Chosen(of: Recipe, numbers: Array[Long]) extends Recipe

  final case class Between(of: Recipe, start: Long, stop: Long) extends Recipe

  final case class Flagged(of: Recipe, flags: Flags, draw: Option[(String, Long)]) extends Recipe

  final case class Joined(parts: Vector[Recipe]) extends Recipe
}

/** Which rows a mask or a part of a split keeps. */
sealed abstract class Flags extends Serializable

object Flags {

  /** Those whose number draws from `low` until `high`, with how many do in each block. */
  final case class Drawn(salt: Long, low: Long, high: Long, counts: Array[Short]) extends Flags

  /** Those with this code. A plane holds one bit of every row's code, so parts share their planes. */
  final case class Coded(planes: Array[Array[Long]], code: Int) extends Flags
}

final class SerializedDataset(recipe: Recipe, view: ReadView) extends Serializable {
  protected def readResolve(): AnyRef = NdDataset.restored(recipe, view)
}
