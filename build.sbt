import com.eed3si9n.jarjarabrams.{ShadeRule, Shader}
import com.typesafe.tools.mima.core.{Problem, ProblemFilters}

val scala213 = "2.13.16" // the oldest that Spark 4.0 has
val scala212 = "2.12.20"
val tensorflowVersion = "1.1.0"

ThisBuild / organization := "ndbridge"
ThisBuild / version := IO.read(file("python/ndbridge/version.py")).split('"')(1)
ThisBuild / licenses := Seq(License.Apache2)
ThisBuild / scalaVersion := scala213
ThisBuild / scalacOptions ++= Seq("-deprecation", "-feature", "-Xlint", "-Xfatal-warnings")
// 2.12 also objects to a class that is both a Scala and a Java iterator.
ThisBuild / scalacOptions += "-Wconf:src=.*Batches.scala&msg=non-nullary method overrides:s"
ThisBuild / javacOptions ++= Seq("--release", "11")
ThisBuild / Test / fork := true
ThisBuild / Test / envVars := Map("SPARK_LOCAL_IP" -> "127.0.0.1", "TF_CPP_MIN_LOG_LEVEL" -> "2")

// Later releases for Scala 2.13 need a later Scala than ours.
val munit = libraryDependencies +=
  "org.scalameta" %% "munit" % (if (scalaBinaryVersion.value == "2.12") "1.2.1" else "1.1.1") % Test

val tensorflowNative = {
  val (os, arch) = (sys.props("os.name").toLowerCase, sys.props("os.arch"))
  val platform =
    if (os.contains("mac")) "macosx-arm64"
    else if (os.contains("windows")) "windows-x86_64"
    else if (arch == "aarch64") "linux-arm64"
    else "linux-x86_64"
  ("org.tensorflow" % "tensorflow-core-native" % tensorflowVersion).classifier(platform)
}

// Later releases need a newer commons-io than Spark 3.5 may put on the classpath.
val commonsCsv = "org.apache.commons" % "commons-csv" % "1.10.0"

val writeClasspath = taskKey[Unit]("Writes .build/<project>.classpath, for running with plain java")

def runnable(configuration: Configuration) = writeClasspath := IO.write(
  (ThisBuild / baseDirectory).value / ".build" / s"${thisProject.value.id}.classpath",
  (configuration / fullClasspath).value.files.mkString(java.io.File.pathSeparator)
)

val bundle = taskKey[File]("Packs the jvm engine into one jar, inside the Python package")

val publishScratch = taskKey[Unit]("Puts the jar and its POM into the repository .build/maven")

// tools/released.py builds its jars.
val lastRelease = "0.3.0"

// The two constructors are private to the package, which their bytecode cannot say.
val notPublic = Seq("internal.*", "NdData.this", "NdDataset.this")

// The changelog names these: overloads that only upcast, and a position that nothing checked.
val removedSinceLastRelease = Seq(
  "Batch.nextStart",
  "NdData.of",
  "NdData.masked",
  "NdData.ragged",
  "NdData.sparse",
  "NdDataset.write",
  "NdFile.save",
  "NpyFile.save",
  "spark.NdSpark.toDataFrame",
  "tensorflow.BatchTensors.dense",
  "tensorflow.BatchTensors.sparse",
  "tensorflow.Tensors.dense",
  "tensorflow.Tensors.sparse"
)

val published = Seq(
  crossScalaVersions := Seq(scala213, scala212),
  // The jvm engine runs on Java 8. Only code that touches ndarray or TensorFlow needs Java 11.
  Compile / compile / scalacOptions += "-release:8",
  Compile / compile / javacOptions := Seq("--release", "8", "-Xlint:-options"),
  Test / compile / javacOptions := Seq("--release", "11"),
  Compile / packageBin / packageOptions +=
    Package.ManifestAttributes("Automatic-Module-Name" -> s"ndbridge.${thisProject.value.id}"),
  Compile / packageDoc / publishArtifact := false, // it takes minutes, and the task `scaladoc` has it
  mimaBinaryIssueFilters ++= (notPublic ++ removedSinceLastRelease)
    .map(name => ProblemFilters.exclude[Problem](s"ndbridge.$name")),
  mimaPreviousClassfiles := {
    val folder = (ThisBuild / baseDirectory).value / ".build" / "releases" / lastRelease
    Map(projectID.value.withRevision(lastRelease) -> folder / s"${thisProject.value.id}.jar")
  },
  publishScratch := {
    val module = s"ndbridge/${name.value}_${scalaBinaryVersion.value}/${version.value}"
    val folder = (ThisBuild / baseDirectory).value / ".build" / "maven" / module
    IO.copy(
      Seq((Compile / packageBin).value, makePom.value).map(f => f -> folder / f.getName),
      CopyOptions().withOverwrite(true)
    )
  },
  // Or publishing a newer checkout would keep the old jars.
  publishLocalConfiguration := publishLocalConfiguration.value.withOverwrite(true),
  publishM2Configuration := publishM2Configuration.value.withOverwrite(true)
)

// The jar for 2.13 runs on Spark 3.5 too, which tests/stacks/ checks call by call.
val sparkVersion = Def.setting(if (scalaBinaryVersion.value == "2.12") "3.5.10" else "4.0.1")

lazy val root = (project in file("."))
  .aggregate(core, spark, tensorflow, s3, examples, tour, benchmarks, manual)
  .settings(name := "ndbridge", publish / skip := true, crossScalaVersions := Nil)

val shaded = taskKey[File]("Packs Jackson under a package of ours")

// Spark dies on any Jackson but its own, and Maven takes the version of whoever is listed first.
lazy val jackson = (project in file(".build/jackson")).settings(
  autoScalaLibrary := false,
  libraryDependencies += "com.fasterxml.jackson.core" % "jackson-databind" % "2.15.2",
  shaded := {
    val jars = (Compile / externalDependencyClasspath).value.files.sorted
    val jar = target.value / s"shaded-${jars.last.getName}"
    if (!jar.exists) IO.withTemporaryDirectory { folder =>
      jars.foreach(
        IO.unzip(_, folder, GlobFilter("com/*") | "META-INF/LICENSE" | "META-INF/*NOTICE")
      )
      val rule = ShadeRule.rename("com.fasterxml.jackson.**" -> "ndbridge.shaded.jackson.@1").inAll
      val files = Path.allSubpaths(folder).map(pair => pair._1.toPath -> pair._2).toSeq
      Shader.shadeDirectory(Seq(rule), folder.toPath, files, verbose = false)
      val kept = Path.allSubpaths(folder).filter(_._1.isFile)
      IO.jar(kept, jar, new java.util.jar.Manifest, Some(0L))
    }
    jar
  }
)

val jacksonFiles = Def.task {
  val folder = target.value / "jackson"
  IO.unzip((jackson / shaded).value, folder, -new ExactFilter("META-INF/MANIFEST.MF"))
  Path.allSubpaths(folder).filter(_._1.isFile).toSeq
}

lazy val core = (project in file("jvm/core")).settings(
  name := "ndbridge-core",
  published,
  Compile / compileOrder := CompileOrder.JavaThenScala, // so that matches on enums are checked
  Compile / unmanagedJars += Attributed.blank((jackson / shaded).value),
  Compile / packageBin / mappings ++= jacksonFiles.value,
  libraryDependencies ++= Seq(
    "org.tensorflow" % "ndarray" % "1.0.0",
    // Spark 3.5's version. Its native code cannot be shaded, so the jvm engine uses Spark's own copy.
    "com.github.luben" % "zstd-jni" % "1.5.5-4",
    commonsCsv % Optional, // for CsvFile
    "com.esotericsoftware" % "kryo-shaded" % "4.0.2" % Provided, // for an annotation on `Carrier`
    "com.github.sbt" % "junit-interface" % "0.13.3" % Test
  ),
  munit,
  runnable(Test)
)

lazy val spark = (project in file("jvm/spark"))
  .dependsOn(core)
  .settings(
    name := "ndbridge-spark",
    // Only this one, since core's other tests need Scala 2.13.
    Test / unmanagedSources += (core / Test / scalaSource).value / "ndbridge" / "Classes.scala",
    published,
    libraryDependencies ++= Seq(
      "org.apache.spark" %% "spark-sql" % sparkVersion.value % Provided,
      "org.apache.spark" %% "spark-mllib" % sparkVersion.value % Test
    ),
    munit,
    Test / javaOptions ++= Seq(
      "java.lang",
      "java.lang.invoke",
      "java.nio",
      "java.util",
      "sun.nio.ch"
    )
      .map(name => s"--add-opens=java.base/$name=ALL-UNNAMED"),
    Compile / sourceGenerators += Def.task {
      val source = (Compile / sourceManaged).value / "Build.java"
      val text = s"""package ndbridge.internal.spark;
        |public final class Build {
        |  public static final String RELEASE = "${version.value}";
        |  public static final String SCALA = "${scalaBinaryVersion.value}";
        |}""".stripMargin
      IO.write(source, text)
      Seq(source)
    },
    bundle := {
      // Spark brings Scala and zstd itself.
      val ndarray = target.value / "ndarray"
      val jars = (core / Compile / externalDependencyClasspath).value.files
      jars.filter(_.getName.startsWith("ndarray")).foreach(IO.unzip(_, ndarray, "org/*"))
      val folders = (core / Compile / products).value ++ (Compile / products).value :+ ndarray
      val base = (ThisBuild / baseDirectory).value
      val jar = base / s"python/ndbridge/spark/jars/ndbridge_${scalaBinaryVersion.value}.jar"
      val files = folders.flatMap(Path.allSubpaths) ++ jacksonFiles.value
      IO.jar(files, jar, new java.util.jar.Manifest, Some(0L))
      jar
    }
  )

lazy val tensorflow = (project in file("jvm/tensorflow"))
  .dependsOn(core % "compile;test->test")
  .settings(
    name := "ndbridge-tensorflow",
    published,
    libraryDependencies ++= Seq(
      "org.tensorflow" % "tensorflow-core-api" % tensorflowVersion,
      tensorflowNative % Test
    ),
    munit,
    runnable(Test)
  )

lazy val s3 = (project in file("jvm/s3"))
  .dependsOn(core % "compile;test->test")
  .settings(
    name := "ndbridge-s3",
    published,
    mimaPreviousClassfiles := Map.empty, // it has no API of its own
    libraryDependencies ++= Seq("s3", "url-connection-client").map { module =>
      ("software.amazon.awssdk" % module % "2.59.7").excludeAll(
        Seq("netty-nio-client", "apache-client", "apache5-client")
          .map(ExclusionRule("software.amazon.awssdk", _)): _*
      )
    },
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

// Apart from the other examples, since it needs Spark. Its tests see the API of every module.
lazy val tour = (project in file("examples/tour"))
  .dependsOn(spark, tensorflow)
  .settings(
    publish / skip := true,
    libraryDependencies ++= Seq(
      tensorflowNative,
      commonsCsv,
      "org.apache.spark" %% "spark-mllib" % sparkVersion.value
    ),
    munit,
    Test / scalaSource := (ThisBuild / baseDirectory).value / "tests" / "jvm_api",
    Test / javaOptions += "-Djars=" + (Compile / packageBin)
      .all(ScopeFilter(inProjects(core, spark, tensorflow, s3)))
      .value
      .mkString(java.io.File.pathSeparator),
    runnable(Runtime)
  )

lazy val benchmarks = (project in file("benchmarks/jvm"))
  .dependsOn(tensorflow)
  .settings(
    publish / skip := true,
    libraryDependencies ++= Seq(
      tensorflowNative,
      "org.apache.parquet" % "parquet-hadoop" % "1.15.2",
      "org.apache.hadoop" % "hadoop-client-api" % "3.4.1",
      "org.apache.hadoop" % "hadoop-client-runtime" % "3.4.1"
    ),
    runnable(Runtime)
  )

// Makes a program of the Scala code in the README and the docs, for tests/spark/test_manual.py.
lazy val manual = (project in file(".build/manual"))
  .dependsOn(tour) // for its libraries
  .settings(
    publish / skip := true,
    scalacOptions := Nil,
    Compile / sourceGenerators += Def.task {
      val base = (ThisBuild / baseDirectory).value
      def blocks(page: File) =
        "(?s)```scala\n(.*?)```".r.findAllMatchIn(IO.read(page)).map(_.group(1))
      val first = base / "docs" / "quickstart.md" // which has a whole program
      val pages = (base / "README.md") +: ((base / "docs" * "*.md") --- first).get.sorted
      val session = "lazy val spark = org.apache.spark.sql.SparkSession.builder().getOrCreate()"
      val body = pages.map(blocks(_).mkString("locally {\n", "\n", "\n()}\n")).mkString
      val source = (Compile / sourceManaged).value / "Manual.scala"
      IO.write(
        source,
        s"object Manual { def main(arguments: Array[String]): Unit = {\n$session\n$body}}\n" +
          blocks(first).mkString
      )
      Seq(source)
    },
    runnable(Runtime)
  )

val scaladoc = taskKey[File]("Writes one site for the API of all modules to .build/scaladoc")

lazy val reference = (project in file(".build/reference"))
  .dependsOn(spark, tensorflow)
  .settings(
    libraryDependencies += "org.apache.spark" %% "spark-sql" % sparkVersion.value,
    Compile / doc / sources := (Compile / unmanagedSources)
      .all(ScopeFilter(inProjects(core, spark, tensorflow)))
      .value
      .flatten
      .filterNot(_.toURI.getPath.contains("/ndbridge/internal/")),
    // A broken link is a warning, and so fatal.
    Compile / doc / scalacOptions ++= Seq("-doc-title", "ndbridge", "-doc-version", version.value),
    Compile / doc / scalacOptions ++= Seq("-skip-packages", "org"), // Spark's package objects
    Compile / doc / target := (ThisBuild / baseDirectory).value / ".build" / "scaladoc"
  )

scaladoc := (reference / Compile / doc).value

// The rest only fetch jars for the slow tests. They are large, so nothing aggregates them.
val hadoopVersion = "3.5.0"

def jars(module: ModuleID) =
  Seq(autoScalaLibrary := false, libraryDependencies += module, runnable(Runtime))

lazy val s3a = (project in file(".build/s3a"))
  .settings(jars("org.apache.hadoop" % "hadoop-aws" % hadoopVersion))

// Spark 3.5's Hadoop, which has no conditional put.
lazy val s3a35 = (project in file(".build/s3a35"))
  .settings(jars("org.apache.hadoop" % "hadoop-aws" % "3.3.4"))

lazy val connect35 = (project in file(".build/connect35"))
  .settings(jars(("org.apache.spark" % "spark-connect_2.12" % "3.5.7").excludeAll(ExclusionRule())))

// Spark 3.5 on Scala 2.13, which no PySpark brings, with the Scala of Spark's own download.
lazy val spark35 = (project in file(".build/spark35")).settings(
  jars("org.apache.spark" % "spark-mllib_2.13" % "3.5.10"),
  csrSameVersions := Nil,
  dependencyOverrides ++= Seq("scala-library", "scala-reflect").map("org.scala-lang" % _ % "2.13.8")
)

lazy val hdfs = (project in file("tests/hdfs")).settings(
  libraryDependencies ++= Seq("api", "runtime", "minicluster")
    .map(part => "org.apache.hadoop" % s"hadoop-client-$part" % hadoopVersion) ++
    Seq(
      "org.junit.jupiter" % "junit-jupiter-api" % "5.11.4",
      "org.mockito" % "mockito-core" % "4.11.0"
    ),
  runnable(Runtime)
)

addCommandAlias("stage", "writeClasspath; spark/bundle")
