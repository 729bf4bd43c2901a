package ndbridge.internal.read

import ndbridge.NdDataset
import ndbridge.internal.table.Condition

/** How a dataset or a subset was made, which is all that is serialized of it. */
sealed abstract class Recipe extends Serializable {

  /** The parts of splits by a key that all the rows are in. */
  def draws: Set[Draw] = this match {
    case Recipe.Flagged(of, _, Some(draw)) if draw.key.nonEmpty =>
      of.draws.filterNot(_.isBy(draw.key, draw.seed)) + draw
    case Recipe.Flagged(of, _, _) => of.draws
    case Recipe.Matching(of, _) => of.draws
    case Recipe.Chosen(of, _) => of.draws
    case Recipe.Between(of, _, _) => of.draws
    case Recipe.Joined(parts) => parts.map(_.draws).reduce(_ & _)
    case _: Recipe.Opened => Set.empty
  }

  /** Whether a filter, a list or a concat chose the rows, so that their numbers may move. */
  def isPicked: Boolean = this match {
    case Recipe.Flagged(of, _, draw) => draw.isEmpty || of.isPicked
    case Recipe.Between(of, _, _) => of.isPicked
    case Recipe.Opened(_, settings, _) => settings.conditions.nonEmpty
    case _: Recipe.Matching | _: Recipe.Chosen | _: Recipe.Joined => true
  }
}

/** A part of a split: the rows whose key, or else whose number, draws from `low` until `high`. */
final case class Draw(key: Option[String], seed: Long, low: Long, high: Long) {
  def isBy(key: Option[String], seed: Long): Boolean = this.key == key && this.seed == seed
}

object Recipe {

  final case class Opened(path: String, settings: ReadSettings, seal: String) extends Recipe

  final case class Matching(of: Recipe, condition: Condition) extends Recipe

  final case class Chosen(of: Recipe, numbers: Array[Long]) extends Recipe

  final case class Between(of: Recipe, start: Long, stop: Long) extends Recipe

  final case class Flagged(of: Recipe, flags: Flags, draw: Option[Draw]) extends Recipe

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
