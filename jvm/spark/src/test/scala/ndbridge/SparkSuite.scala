package ndbridge

import java.nio.file.Files

import ndbridge.internal.spark.Stack
import ndbridge.spark.NdSpark
import org.apache.spark.ml.feature.VectorAssembler
import org.apache.spark.ml.linalg.{SQLDataTypes, Vector => MlVector, Vectors}
import org.apache.spark.serializer.{JavaSerializer, KryoSerializer}
import org.apache.spark.sql.{DataFrame, SparkSession}
import org.apache.spark.sql.functions.col
import org.apache.spark.sql.types.StructType
import org.tensorflow.ndarray.{NdArrays, Shape, StdArrays}

class SparkSuite extends munit.FunSuite {
  override def munitTimeout: scala.concurrent.duration.Duration =
    scala.concurrent.duration.Duration(3, "min")

  private lazy val spark = {
    val builder = SparkSession.builder().master("local[2]").config("spark.ui.enabled", "false")
    val session = builder.config("spark.driver.host", "127.0.0.1").getOrCreate()
    session.sparkContext.setLogLevel("OFF")
    session
  }

  override def afterAll(): Unit = spark.stop()

  private def folder() = Files.createTempDirectory("ndbridge").resolve("data").toString
  private val rows =
    Seq(1L -> Vectors.dense(1, 0, 2), 2L -> Vectors.sparse(3, Array(1), Array(5.0)))
  private def features: DataFrame = spark.createDataFrame(rows).toDF("id", "Features")
  private def refused(text: String)(body: => Any) = {
    val message = intercept[NdbridgeException](body).getMessage
    assert(message.contains(text), message)
  }

  test("columns keep their feature names on the way through arrays") {
    val assembler = new VectorAssembler().setInputCols(Array("id")).setOutputCol("v")
    val data = assembler.transform(features)
    val back = NdSpark.toDataFrame(spark, Map("w" -> NdSpark.toArrays(data).slice(0, 1)("v")))
    assertEquals(back.schema("w").metadata, data.schema("v").metadata)
  }

  test("a dataset becomes a DataFrame of its own version, subset and view") {
    val path = folder()
    val ids = spark.range(100).selectExpr("id", "if(id = 50, null, id) x", "array(id, 1) pair")
    val data = new VectorAssembler().setInputCols(Array("id")).setOutputCol("v").transform(ids)
    data.write.format("ndbridge").save(path)
    val first = NdDataset.open(path)
    val whole = NdSpark.toDataFrame(spark, first)
    data.limit(1).write.format("ndbridge").mode("overwrite").save(path)
    assertEquals(whole.collect().toSeq, data.collect().toSeq)
    assertEquals(whole.schema("v").metadata, data.schema("v").metadata)

    def idsOf(dataset: NdDataset) =
      NdSpark.toDataFrame(spark, dataset).collect().toSeq.map(_.getLong(0))
    val part = first.split(Array(0.5, 0.5), 7).get(1)
    assertEquals(idsOf(part), StdArrays.array1dCopyOf(part("id").longs()).toSeq)
    val joined = NdDataset.concat(first.subset(Array(9L, 3L, 9L)), NdDataset.open(path))
    assertEquals(idsOf(joined), Seq(9L, 3L, 9L, 0L))
    val none = NdSpark.toDataFrame(spark, first.filter("id", "<", 0))
    assertEquals((none.count(), none.schema), (0L, whole.schema))

    val view = new OpenOptions().version(1).filter("id", "=", 50).fill("x", -1)
    val options = view.dtype("x", "int16").shape("pair", 2, 1)
    val shown = NdSpark.toDataFrame(spark, NdDataset.open(path, options)).select("x", "pair")
    assertEquals(shown.schema.catalogString, "struct<x:smallint,pair:array<array<bigint>>>")
    assertEquals(shown.toJSON.collect().toSeq, Seq("""{"x":-1,"pair":[[50],[1]]}"""))

    refused("the Spark schema has the columns")(NdSpark.toDataFrame(spark, first, ids.schema))
    val strict = StructType(data.schema.map(_.copy(nullable = false)))
    val failure = intercept[Exception](NdSpark.toDataFrame(spark, first, strict).collect())
    assert(failure.getMessage.contains("column 'x': it holds nulls"), failure.getMessage)
  }

  test("a Spark that is too old or too new is named") {
    val own = scala.util.Properties.versionNumberString
    for (version <- Seq("2.4.8", "3.4.4", "5.0.0", "40.0.0"))
      assert(Stack.obstacle(version, own).endsWith(s"Spark 3.5 or 4, found Spark $version"))
    for (version <- Seq("3.5.0", "3.5.5-amzn-1", "4.10.0"))
      assertEquals(Stack.obstacle(version, own), "")
  }

  test("row numbers count the kept rows, whatever Spark prunes") {
    val path = folder()
    val table = Map(
      "id" -> NdArrays.vectorOf(0L until 9: _*),
      "day" -> NdArrays.vectorOf((0 until 9).map(_ / 3): _*)
    )
    val written = NdDataset.write(path, table, new WriteOptions().partitionBy("day"))
    val paths = written.reader.shards.map(_.path)
    def read(name: String = "row") =
      spark.read.format("ndbridge").option("version", 1).option("row_numbers", name)
    def pairs(data: DataFrame) =
      data.select("row", "id").collect().toSeq.map(row => row.getLong(0) -> row.getLong(1))
    def keeping(first: String) =
      read().option("_kept", s"""{"${paths(0)}":"$first","${paths(2)}":""}""").load(path)
    assertEquals(pairs(read().load(path).where("day = 2 and id > 6")), Seq(7L -> 7L, 8L -> 8L))
    val kept = keeping("eJxjBQAABgAG") // rows 0 and 2
    assertEquals(pairs(kept), (0L to 4).zip(Seq(0L, 2L, 6L, 7L, 8L)))
    assertEquals(kept.where("day = 2").select("row").collect().map(_.getLong(0)).sum, 2L + 3 + 4)
    assertEquals((kept.count(), kept.schema.last.nullable), (5L, false))
    refused("a bit for each")(pairs(keeping("eJzjAAAACQAJ"))) // row 3
    refused("new column")(read("ID").load(path))
  }

  test("the four save modes, and old versions") {
    val path = folder()
    features.write.format("ndbridge").save(path)
    refused("already")(features.write.format("ndbridge").save(path))
    for (mode <- Seq("ignore", "append")) features.write.format("ndbridge").mode(mode).save(path)
    features.limit(1).write.format("ndbridge").mode("overwrite").save(path)
    def count(version: Long) =
      spark.read.format("ndbridge").option("version", version).load(path).count()
    assertEquals(Seq(1L, 2L, 3L).map(count), Seq(2L, 4L, 1L))
  }

  test("arrays and batches survive both of Spark's serializers") {
    val batch = NdDataset
      .write(folder(), Map("n" -> NdArrays.vectorOf(5L, 6L, 7L)))
      .batches(2)
      .start(1)
      .iterator()
      .next()
    val settings = spark.sparkContext.getConf
    val strict = settings.clone
      .set("spark.kryo.registrationRequired", "true")
      .set(
        "spark.kryo.classesToRegister",
        "ndbridge.Batch,ndbridge.NdData,ndbridge.internal.Carrier"
      )
    for (
      serializer <- new JavaSerializer(settings) +: Seq(settings, strict).map(new KryoSerializer(_))
    ) {
      val copier = serializer.newInstance()
      val (copy, column) =
        copier.deserialize[(Batch, NdData)](copier.serialize(batch -> batch("n")))
      assertEquals(StdArrays.array1dCopyOf(copy.rowNumbers()).toSeq, Seq(1L, 2L))
      for (values <- Seq(copy.longs("n"), column.longs()))
        assertEquals(StdArrays.array1dCopyOf(values).toSeq, Seq(6L, 7L))
    }
  }

  test("the package holds only the API, and the probe that Python calls") {
    assertEquals(Classes.beside(NdSpark.getClass), Set("DefaultSource", "NdSpark", "Probe"))
  }

  test("options") {
    val path = folder()
    def writer = features.write.format("ndbridge").mode("append")
    writer
      .option("dtypes", """{"Features": "float32"}""")
      .option("shapes", """{"Features": [3, 1]}""")
      .option("shard_bytes", 1L)
      .option("compression", "zstd")
      .save(path)
    assertEquals(NdDataset.open(path)("Features").floats().getFloat(1, 1, 0), 5f)
    assertEquals(spark.read.format("ndbridge").load(path).rdd.getNumPartitions, 2)
    assert(NdDataset.open(path).reader.manifest.listedShards().forall(_.entry.has("raw_bytes")))
    refused("no option 'dtype'")(writer.option("dtype", "float32").save(path))
    refused("must be a JSON object")(writer.option("dtypes", "float32").save(path))
    val ragged = spark.createDataFrame(Seq(1, 2).map(n => Tuple1(Vectors.zeros(n)))).coalesce(1)
    refused("column '_1': vectors must be equally wide")(
      ragged.write.format("ndbridge").save(folder())
    )
    refused("needs text, integers")(writer.partitionBy("features").save(folder()))
    refused("no dataset")(spark.read.format("ndbridge").load(folder()))
  }

  test("a column that is not selected is not read") {
    val path = folder()
    features.coalesce(1).write.format("ndbridge").save(path)
    val shard = new java.io.File(path, "shards").listFiles.head.toPath
    val bytes = Files.readAllBytes(shard)
    Files.write(shard, bytes.updated(bytes.length - 1, 9.toByte)) // the vectors' indices come last
    val read = spark.read.format("ndbridge").load(path)
    assertEquals(read.select("id").collect().map(_.getLong(0)).toSeq, Seq(1L, 2L))
    assert(intercept[Exception](read.collect()).getMessage.contains("fails its checksum"))
  }

  test("a DataFrame to NdArrays, dense or sparse") {
    val arrays = NdSpark.toArrays(features)
    assertEquals(
      StdArrays.array2dCopyOf(arrays.doubles("Features")).flatten.toSeq,
      Seq(1.0, 0, 2, 0, 5, 0)
    )
    assertEquals(arrays.sparseDoubles("Features").getValues.size, 4L)
    assertEquals(arrays.longs("id").getLong(1), 2L)
    assertEquals(NdSpark.toArrays(features.limit(0)).rows, 0L)
    assertEquals(
      NdSpark.toDataFrame(spark, arrays, features.schema).collect().toSeq,
      features.collect().toSeq
    )
  }

  test("feature names outlive a cast and a file") {
    val data = new VectorAssembler().setInputCols(Array("id")).setOutputCol("v").transform(features)
    val (arrays, file) = (NdSpark.toArrays(data), folder() + ".safetensors")
    def names(frame: DataFrame) = frame.schema("v").metadata
    for (
      saved <- Seq[AnyRef](arrays, arrays.cast("float32"), Map("v" -> arrays("v").cast("float32")))
    ) {
      NdFile.save(file, saved)
      assertEquals(names(NdSpark.toDataFrame(spark, NdFile.load(file))), names(data))
      assertEquals(names(spark.read.format("ndbridge").load(file)), names(data))
    }
    NdFile.save(file, arrays("v"))
    assertEquals(
      NdDataset.write(folder(), Map("w" -> NdFile.load(file))).featureNames("w").get(0),
      "id"
    )
  }

  test("a request may hold Spark's vectors, and a stack goes to Spark") {
    val path = folder()
    features.write.format("ndbridge").save(path)
    val batch = NdDataset.open(path).asBatch(Map("Features" -> rows.map(_._2)))
    assertEquals(batch.toDoubleArray("Features").toSeq, Seq(1.0, 0, 2, 0, 5, 0))
    val options = new OpenOptions().stack("x", Seq("Features", "id")).layout("Features", "dense")
    val frame = NdSpark.toDataFrame(spark, NdDataset.open(path, options.dtype("x", "float32")))
    assertEquals(frame.head().getAs[MlVector]("x"), Vectors.dense(1, 0, 2, 1))
  }

  test("a wrong kind of value gets the line to write") {
    refused("df.write.format")(NdDataset.write(folder(), features))
    refused("Map(\"features\" -> array)")(NdSpark.toDataFrame(spark, NdArrays.vectorOf(1.0)))
  }

  test("NdArrays to a DataFrame, and on to Parquet and CSV") {
    val dense = StdArrays.ndCopyOf(Array(Array(1f, 2f), Array(3f, 4f)))
    val sparse = NdArrays.sparseOf(
      StdArrays.ndCopyOf(Array(Array(1L, 8L))),
      NdArrays.vectorOf(7.0),
      Shape.of(2, 9)
    )
    val frame =
      NdSpark.toDataFrame(spark, Map[String, AnyRef]("dense" -> dense, "sparse" -> sparse))
    assertEquals(frame.schema.map(_.dataType).toSet, Set(SQLDataTypes.VectorType))
    val (parquet, csv) = (folder(), folder())
    frame.write.parquet(parquet)
    val last = spark.read.parquet(parquet).collect().last
    assertEquals(last.getAs[MlVector]("sparse").toString, "(9,[8],[7.0])")
    frame.select(col("dense").cast("string")).write.csv(csv)
    assertEquals(spark.read.csv(csv).collect().last.getString(0), "[3.0,4.0]")
  }
}
