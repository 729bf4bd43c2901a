package ndbridge

import java.io.File
import java.lang.module.ModuleFinder
import java.lang.reflect.{Method, Modifier}
import java.nio.file.Paths
import javax.lang.model.SourceVersion

import scala.jdk.CollectionConverters._
import scala.reflect.runtime.{currentMirror => mirror}

/** What Java sees of the published jars. */
class JavaSuite extends munit.FunSuite {
  private val jars = sys.props("jars").split(File.pathSeparator).map(Paths.get(_)).toSeq
  private val modules = ModuleFinder.of(jars: _*).findAll.asScala.toSeq

  private val api = for {
    module <- modules
    entry <- module.open.list.iterator.asScala
    if entry.matches("ndbridge/(spark/|tensorflow/)?[A-Za-z]+\\.class")
    if !entry.contains("DefaultSource") // Spark calls it
  } yield Class.forName(entry.stripSuffix(".class").replace('/', '.'))

  private def isPlainJava(method: Method) =
    !(method.getParameterTypes :+ method.getReturnType).exists(_.getName.startsWith("scala."))

  test("each jar is a named module, and no two share a package") {
    val names = Set("core", "spark", "tensorflow", "s3").map("ndbridge." + _)
    assertEquals(modules.map(_.descriptor.name).toSet, names)
    val packages = modules.flatMap(_.descriptor.packages.asScala)
    assertEquals(packages.diff(packages.distinct), Nil)
  }

  test("every public method of an object is a static method") {
    val checked = for {
      owner <- api
      companion <- scala.util.Try(Class.forName(owner.getName + "$")).toOption.toSeq
      member <- mirror.moduleSymbol(companion).typeSignature.decls
      if member.isMethod && member.isPublic && !member.isConstructor && !member.isSynthetic
    } yield (owner, member.name.toString)
    assert(checked.contains(classOf[NdData] -> "sparse"))
    for (((owner, name), overloads) <- checked.groupBy(identity)) {
      val static =
        owner.getMethods.filter(m => m.getName == name && Modifier.isStatic(m.getModifiers))
      assert(static.length >= overloads.size, s"${owner.getName}.$name")
    }
  }

  test("every public method has a form with no Scala type, default argument or Java keyword") {
    val forComprehensions = Set("foreach", "map", "flatMap", "withFilter")
    for (owner <- api) {
      val symbol = mirror.classSymbol(owner)
      val members = symbol.typeSignature.decls ++ symbol.companion.typeSignature.decls
      val names = members.filter(_.isPublic).map(_.name.toString).toSet -- forComprehensions
      assertEquals(
        names.filter(n => n.contains("$default$") || SourceVersion.isKeyword(n)),
        Set.empty[String]
      )
      val methods = owner.getDeclaredMethods.filter(method => names(method.getName))
      for ((form, overloads) <- methods.groupBy(m => (m.getName, m.getParameterCount)))
        assert(overloads.exists(isPlainJava), s"${owner.getName}: $form")
    }
  }
}
