val scala213 = "2.13.18"
val tensorflowVersion = "1.1.0"

ThisBuild / organization := "ndbridge"
ThisBuild / version := IO.read(file("python/ndbridge/version.py")).split('"')(1)
ThisBuild / licenses := Seq(License.Apache2)
ThisBuild / scalaVersion := scala213
ThisBuild / scalacOptions ++= Seq(
  "-release:17",
  "-deprecation",
  "-feature",
  "-Xlint",
  "-Xfatal-warnings"
)
ThisBuild / javacOptions ++= Seq("--release", "17")
ThisBuild / Test / fork := true

val munit = "org.scalameta" %% "munit" % "1.2.1" % Test

val tensorflowNative = {
  val (os, arch) = (sys.props("os.name").toLowerCase, sys.props("os.arch"))
  val platform =
    if (os.contains("mac")) "macosx-arm64"
    else if (os.contains("windows")) "windows-x86_64"
    else if (arch == "aarch64") "linux-arm64"
    else "linux-x86_64"
  ("org.tensorflow" % "tensorflow-core-native" % tensorflowVersion).classifier(platform)
}

val writeClasspath = taskKey[Unit]("Writes .build/<project>.classpath, for running with plain java")

def runnable(configuration: Configuration) = writeClasspath := IO.write(
  (ThisBuild / baseDirectory).value / ".build" / s"${thisProject.value.id}.classpath",
  (configuration / fullClasspath).value.files.mkString(java.io.File.pathSeparator)
)

lazy val root = (project in file("."))
  .aggregate(core, tensorflow, examples)
  .settings(name := "ndbridge", publish / skip := true)

lazy val core = (project in file("jvm/core")).settings(
  name := "ndbridge-core",
  libraryDependencies ++= Seq(
    "org.tensorflow" % "ndarray" % "1.0.0",
    // Spark 3.5's version, so that depending on this never raises a Spark job's Jackson.
    "com.fasterxml.jackson.core" % "jackson-databind" % "2.15.2",
    munit
  ),
  runnable(Test)
)

lazy val tensorflow = (project in file("jvm/tensorflow"))
  .dependsOn(core)
  .settings(
    name := "ndbridge-tensorflow",
    libraryDependencies ++= Seq(
      "org.tensorflow" % "tensorflow-core-api" % tensorflowVersion,
      tensorflowNative % Test,
      munit
    ),
    runnable(Test)
  )

lazy val examples = (project in file("examples/jvm"))
  .dependsOn(tensorflow)
  .settings(
    publish / skip := true,
    libraryDependencies ++= Seq(
      "org.tensorflow" % "tensorflow-framework" % tensorflowVersion,
      tensorflowNative
    ),
    runnable(Runtime)
  )

addCommandAlias("stage", "writeClasspath")
