package ndbridge

import java.io.File

object Classes {

  /** The top-level classes that were compiled into the same package and module as this one. */
  def beside(member: Class[_]): Set[String] = {
    val root = new File(member.getProtectionDomain.getCodeSource.getLocation.toURI)
    val files = new File(root, member.getPackage.getName.replace('.', '/')).list
    files.filter(_.endsWith(".class")).map(_.takeWhile(_.isLetterOrDigit)).toSet
  }
}
