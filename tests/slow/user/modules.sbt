// Stands beside the manual's build.sbt. Only `job` has Spark, and so Kryo.

def module(name: String) =
  ("ndbridge" %% s"ndbridge-$name" % sys.props("release")).cross(CrossVersion.for3Use2_13)

val record = taskKey[Unit]("Compiles, and writes the class path to a file")

val common = Seq(
  // First, or what the user has published locally would be found.
  csrResolvers ~= (MavenRepository("scratch", sys.props("repository")) +: _),
  record := IO.write(
    baseDirectory.value / s"${scalaBinaryVersion.value}.classpath",
    (Runtime / fullClasspath).value.files.mkString(java.io.File.pathSeparator)
  )
)

lazy val trainer = (project in file(".")).settings(
  common,
  libraryDependencies ++= Seq(module("s3"), module("spark")),
  libraryDependencies += "org.apache.commons" % "commons-csv" % "1.10.0"
)

lazy val job = project
  .dependsOn(trainer)
  .settings(
    common,
    scalaVersion := (trainer / scalaVersion).value,
    libraryDependencies += {
      val version = if (scalaBinaryVersion.value == "2.12") "3.5.10" else "4.0.1"
      ("org.apache.spark" %% "spark-mllib" % version).cross(CrossVersion.for3Use2_13)
    }
  )

// The test runs this compiler itself, which spares sbt's bridge and a third resolution.
lazy val dotty = project.settings(
  common,
  scalaVersion := "2.13.18", // whose library it needs
  libraryDependencies += "org.scala-lang" % "scala3-compiler_3" % "3.3.9"
)
