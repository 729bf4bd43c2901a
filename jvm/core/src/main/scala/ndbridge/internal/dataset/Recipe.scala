package ndbridge.internal.dataset

import ndbridge.{NdDataset, NdFile}
import ndbridge.internal.stores.Locate

/** How a dataset or a subset was made, which is all that is serialized of it. */
@SerialVersionUID(-6823856739240299745L) // the one that the JVM worked out for 0.2.0
sealed abstract class Recipe extends Serializable {
  def rows: Rows
}

object Recipe {

  /** `seal` is the manifest's, or null in what 0.2.0 serialized. */
  @SerialVersionUID(1L)
  final case class Opened(path: String, settings: ReadSettings, seal: String) extends Recipe {
    def rows: Rows = {
      val store = Locate.s3(path, settings).getOrElse(Locate.folder(NdFile.toPath(path), settings))
      Rows.open(store, settings, Option(seal))
    }
  }

  @SerialVersionUID(1L)
  final case class Matching(of: Recipe, condition: Condition) extends Recipe {
    def rows: Rows = of.rows.filter(condition)
  }

  @SerialVersionUID(1L)
  final case class Chosen(of: Recipe, numbers: Array[Long]) extends Recipe {
    def rows: Rows = of.rows.subset(numbers)
  }

  @SerialVersionUID(1L)
  final case class Between(of: Recipe, start: Long, stop: Long) extends Recipe {
    def rows: Rows = of.rows.subset(Rows.range(start, stop).toArray)
  }

  @SerialVersionUID(1L)
  final case class Part(
      of: Recipe,
      fractions: Array[Double],
      seed: Long,
      key: Option[String],
      part: Int
  ) extends Recipe {
    def rows: Rows = Split(of.rows, fractions, seed, key)(part)
  }

  @SerialVersionUID(1L)
  final case class Joined(parts: Vector[Recipe]) extends Recipe {
    def rows: Rows = Subset.concat(parts.map(_.rows))
  }
}

@SerialVersionUID(1L)
final class SerializedDataset(recipe: Recipe, view: ReadView) extends Serializable {
  protected def readResolve(): AnyRef = new NdDataset(recipe.rows, recipe, view)
}
