package ndbridge.internal.spark

import java.util.function.Supplier

import org.apache.spark.sql.sources.{BaseRelation, PrunedFilteredScan}

/** A relation that equals another of the same rows, which is how Spark finds cached ones.
  *
  * Spark Connect may load our classes anew for each request. So this goes by the class's name, and by
  * a key that `get` gives, which must hold no class of ours.
  */
abstract class KeyedRelation extends BaseRelation with PrunedFilteredScan with Supplier[Seq[Any]] {
  override def needConversion: Boolean = false

  override def equals(other: Any): Boolean = other match {
    case that: Supplier[_] => that.getClass.getName == getClass.getName && that.get == get
    case _ => false
  }

  override def hashCode: Int = get.hashCode
}
