package ndbridge.internal.spark

import java.lang.reflect.{InvocationHandler, InvocationTargetException, Method, Proxy}

import scala.util.Try

import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.catalyst.catalog.{CatalogTable, SessionCatalog}
import org.apache.spark.sql.execution.datasources.LogicalRelation

/** Spark keeps a table as one statement found it, options included, and then drops the options of
  * all later statements. It has no way to opt out, so this wraps the session's cache in one that
  * forgets our tables at once. Other tables are cached as ever.
  */
object TableCache {

  /** Returns whether this Spark allows it. */
  def bypass(spark: SparkSession): Boolean = synchronized {
    Try {
      val catalog = spark.sessionState.catalog
      val field = classOf[SessionCatalog].getDeclaredField("tableRelationCache")
      field.setAccessible(true)
      val cache = field.get(catalog)
      val kind: Class[_] = field.getType
      if (!Proxy.isProxyClass(cache.getClass)) {
        val forgetful = new Forgetful(cache, kind)
        field.set(
          catalog,
          Proxy.newProxyInstance(kind.getClassLoader, Array[Class[_]](kind), forgetful)
        )
      }
    }.isSuccess
  }

  // By reflection, since Spark shades the cache's classes.
  private final class Forgetful(cache: AnyRef, kind: Class[_]) extends InvocationHandler {
    private val any = classOf[AnyRef]
    private val peek = kind.getMethod("getIfPresent", any)
    private val put = kind.getMethod("put", any, any)
    private val forget = kind.getMethod("invalidate", any)

    def invoke(proxy: AnyRef, method: Method, arguments: Array[AnyRef]): AnyRef =
      try
        method.getName match {
          case "put" => keep(arguments(0), arguments(1)) // from Spark 4
          case "get" => // from Spark 3.5, which may have kept a table before this wrapper came
            Option(peek.invoke(cache, arguments(0))).filter(ours(_).isEmpty).getOrElse {
              val unshared = new Object // or a statement on another thread could share the result
              val plan = method.invoke(cache, unshared, arguments(1))
              forget.invoke(cache, unshared)
              keep(arguments(0), plan)
              plan
            }
          case _ => method.invoke(cache, arguments: _*)
        }
      catch { case failure: InvocationTargetException => throw failure.getCause }

    /** Only here are a statement's options seen beside the table's own, so this checks them too. */
    private def keep(name: AnyRef, plan: AnyRef): AnyRef = ours(plan) match {
      case None => put.invoke(cache, name, plan)
      case Some((relation, table)) =>
        relation.checkOptionsBeyond(table.storage.properties.keys)
        forget.invoke(cache, name)
    }
  }

  private def ours(plan: AnyRef): Option[(TableRelation, CatalogTable)] = plan match {
    case found: LogicalRelation =>
      for (relation <- TableRelation.of(found.relation); table <- found.catalogTable)
        yield relation -> table
    case _ => None
  }
}
