package peer

import java.io._
import java.nio.charset.StandardCharsets.UTF_8

import scala.jdk.CollectionConverters._

import ndbridge.shaded.jackson.databind.{JsonNode, ObjectMapper}
import ndbridge._
import ndbridge.internal.TaskErrors
import org.tensorflow.ndarray.StdArrays

/** The Scala side of the cross-language tests: one JSON request a line, and one reply. */
object Peer {
  private val mapper = new ObjectMapper
  private var held = Option.empty[NdDataset]

  def main(arguments: Array[String]): Unit = {
    val out = new PrintStream(System.out, true, UTF_8)
    new BufferedReader(new InputStreamReader(System.in, UTF_8)).lines.forEach { line =>
      val reply =
        try Map("result" -> answer(mapper.readTree(line)))
        catch {
          case error: NdbridgeException =>
            Map("error" -> error.getMessage, "kind" -> TaskErrors.kindOf(error))
          case stray: Throwable =>
            Map(
              "stray" -> (stray.toString +: stray.getStackTrace.take(12).map(_.toString))
                .mkString("\n")
            )
        }
      out.println(mapper.writeValueAsString(reply.asJava))
    }
  }

  private def answer(request: JsonNode): Any = {
    def path = request.get("path").asText
    def reading = stored(new OpenOptions, request)(_.storageOption(_, _))
      .verify(request.path("verify").asBoolean(true))
    def dataset = {
      val bounded =
        if (request.has("cache_bytes")) reading.cacheBytes(request.get("cache_bytes").asLong)
        else reading
      val options = filtered(viewing(bounded, request.path("view")), request.path("filters"))(
        _.filter(_, _, _: _*)
      )
      val version = request.path("version")
      val pinned =
        if (version.isTextual) options.version(version.asText)
        else if (version.isNumber) options.version(version.asLong)
        else options
      val opened = NdDataset.open(path, pinned)
      request.path("steps").asScala.foldLeft(opened)(derived)
    }
    request.get("do").asText match {
      case "save" =>
        NdFile.save(path, Specs.build(request.get("spec")), writeOptions(request)); true
      case "load" => Specs.describe(NdFile.load(path, reading))
      case "upload" =>
        NdFile.save(path, NdFile.load(request.get("file").asText), writeOptions(request)); true
      case "download" => NdFile.save(request.get("file").asText, NdFile.load(path, reading)); true
      case "save npy" => NpyFile.save(path, Specs.build(request.get("spec"))); true
      case "load npy" => Specs.describe(NpyFile.load(path))
      case "cast" => Specs.describe(NdFile.load(path).cast(request.get("dtype").asText))
      case "write" =>
        NdDataset
          .write(
            path,
            request.get("tables").elements.asScala.map(Specs.build),
            writeOptions(request)
          )
          .version
      case "read" =>
        val opened = dataset
        Specs.describe(
          opened.slice(request.path("start").asLong(0), request.path("stop").asLong(opened.rows))
        )
      case "as batch" => Specs.describe(dataset.asBatch(Specs.build(request.get("spec"))))
      case "import" => NdDataset.write(request.get("to").asText, NdFile.load(path)).version
      case "version" => dataset.version
      case "numbers" =>
        val opened = dataset
        def longs(data: NdData) = StdArrays.array1dCopyOf(data.cast("int64").longs())
        val picks = request.get("rows").asScala.map(_.asLong).toArray
        val epoch = opened.batches(999).shuffled(1).window(2000).iterator()
        val pairs = epoch.map(b => Array(StdArrays.array1dCopyOf(Places.of(b)), longs(b("n"))))
        Array[Any](longs(opened("n")), longs(opened.take(picks)("n")), pairs.toArray)
      case "take" =>
        Specs.describe(dataset.take(request.get("rows").elements.asScala.map(_.asLong).toArray))
      case "copy" =>
        val (source, step) = (dataset, request.get("step").asLong)
        val starts = (0L until source.rows by step).iterator
        val tables = starts.map(start => source.slice(start, math.min(start + step, source.rows)))
        NdDataset.write(request.get("to").asText, tables, writeOptions(request)).version
      case "copy whole" =>
        NdDataset.write(request.get("to").asText, dataset, writeOptions(request)).version
      case "schema" =>
        dataset.schema.asScala.map { case (name, column) =>
          val form = Seq[Any](column.kind, column.dtype, column.shape.asArray, column.nullable)
          name -> (form :+ column.featureNames :+ column.labels).asJava
        }.asJava
      case "feature_names" => dataset.featureNames(request.get("column").asText)
      case "statistics" =>
        val found = dataset.statistics(request.get("column").asText)
        val doubles =
          Map(
            "mean" -> found.mean(),
            "std" -> found.std(),
            "min" -> found.min(),
            "max" -> found.max()
          )
        val texts = doubles.map { case (name, values) =>
          name -> Array.tabulate(values.size.toInt)(i => values.getDouble(i.toLong).toString)
        }
        val counts = Array.tabulate(found.count().size.toInt)(i => found.count().getLong(i.toLong))
        (texts ++ Map[String, AnyRef]("count" -> counts)).asJava
      case "sum" =>
        val epoch = dataset.batches(100).shuffled(0).iterator()
        epoch
          .map(b => StdArrays.array2dCopyOf(b.doubles("x")).map(java.util.Arrays.stream(_).sum).sum)
          .sum
      case "batches" => batches(dataset, request)
      case "checkpoints" =>
        planned(dataset, request).map { batch =>
          Array[Any](StdArrays.array1dCopyOf(Places.of(batch)), batch.checkpoint())
        }.asJava
      case "source rows" =>
        planned(dataset, request)
          .flatMap(b => StdArrays.array1dCopyOf(b.sourceRowNumbers()).toSeq)
          .asJava
      case "row numbers" =>
        planned(dataset, request).flatMap(b => StdArrays.array1dCopyOf(b.rowNumbers()).toSeq).asJava
      case "passes" =>
        val plan = planned(dataset, request)
        Array.fill(2)(plan.map(_.rows).sum)
      case "vacuum" =>
        val grace = java.time.Duration.ofSeconds(request.get("seconds").asLong)
        NdDataset.vacuum(path, grace, request.path("dry_run").asBoolean, writeOptions(request))
      case "delete" =>
        require(request.get("filters").size == 1, "Scala deletes by one condition")
        filtered(0L, request.get("filters")) { (_, column, operator, values) =>
          NdDataset.delete(path, writeOptions(request), column, operator, values: _*).version
        }
      case "partitions" =>
        val plain = dataset.partitions.asScala.map(
          _.asScala
            .map {
              case (name, day: java.time.LocalDate) => name -> day.toString
              case other => other
            }
            .asJava
        )
        plain.asJava
      case "write and send" =>
        val written = NdDataset.write(path, Specs.build(request.get("spec")), writeOptions(request))
        val out = new ByteArrayOutputStream
        new ObjectOutputStream(out).writeObject(written)
        val sent = new ObjectInputStream(new ByteArrayInputStream(out.toByteArray)).readObject()
        Specs.describe(sent.asInstanceOf[NdDataset].slice(0, written.rows))
      case "write held" => NdDataset.write(path, held.get, writeOptions(request)).version
      case "history" =>
        dataset.history.asScala.map(r => Array[Any](r.version, r.commitId, r.mode, r.rows)).asJava
      case "hold" => held = Some(dataset); true
      case "weigh" =>
        held = Some(dataset)
        val full = liveBytes()
        held = None
        full - liveBytes()
      case "read held" => Specs.describe(held.get.slice(0, held.get.rows))
      case "serialize" => Serialized.write(request.get("to").asText, dataset); true
      case "count serialized" => Serialized.read(path).asInstanceOf[NdDataset].rows
      case "deserialize" =>
        Serialized.read(path) match {
          case found: NdDataset => Specs.describe(found.slice(0, found.rows))
          case found: Batch =>
            val numbers = StdArrays.array1dCopyOf(found.rowNumbers())
            Array[Any](Specs.describe(found), numbers, found.epoch)
          case found => Specs.describe(found.asInstanceOf[NdData])
        }
      case "verify" => dataset.verify(); true
      case other => throw new IllegalArgumentException(other)
    }
  }

  /** Unlike the heap in use, this is not rounded up to the collector's regions. */
  private def liveBytes(): Long = {
    val command = new javax.management.ObjectName("com.sun.management:type=DiagnosticCommand")
    val server = java.lang.management.ManagementFactory.getPlatformMBeanServer
    val signature = Array(classOf[Array[String]].getName)
    val table = server.invoke(command, "gcClassHistogram", Array[AnyRef](null), signature).toString
    table.trim.split("\\s+").last.toLong
  }

  private def viewing(start: OpenOptions, view: JsonNode): OpenOptions = {
    var options = start
    def each(key: String)(set: (String, JsonNode) => OpenOptions): Unit =
      view.path(key).fields.forEachRemaining(entry => options = set(entry.getKey, entry.getValue))
    each("fill")((name, value) => options.fill(name, mapper.treeToValue(value, classOf[Object])))
    each("stack")((name, value) => options.stack(name, value.asScala.map(_.asText).toSeq))
    each("dtypes")((name, value) => options.dtype(name, value.asText))
    each("layouts")((name, value) => options.layout(name, value.asText))
    each("shapes")((name, value) => options.shape(name, value.asScala.map(_.asLong).toSeq: _*))
    options
  }

  private def stored[A](start: A, request: JsonNode)(add: (A, String, String) => A): A =
    request.path("storage_options").fields.asScala.foldLeft(start) { (options, entry) =>
      add(options, entry.getKey, entry.getValue.asText)
    }

  private def filtered[A](start: A, filters: JsonNode)(add: (A, String, String, Seq[Any]) => A): A =
    filters.asScala.foldLeft(start) { (before, filter) =>
      val values = if (filter.get(2).isArray) filter.get(2).asScala.toSeq else Seq(filter.get(2))
      val plain = values.map(mapper.treeToValue(_, classOf[Object]))
      add(before, filter.get(0).asText, filter.get(1).asText, plain)
    }

  private def derived(dataset: NdDataset, step: JsonNode): NdDataset = step.get(0).asText match {
    case "filter" => filtered(dataset, step.get(1))(_.filter(_, _, _: _*))
    case "subset" => dataset.subset(step.get(1).asScala.map(_.asLong).toArray)
    case "split" =>
      val fractions = step.get(1).asScala.map(_.asDouble).toArray
      dataset.split(fractions, step.get(2).asLong, step.get(3).textValue).get(step.get(4).asInt)
    case "slice" => dataset.subset(step.get(1).asLong, step.get(2).asLong)
    case "mask" => dataset.subset(step.get(1).asText.map(_ == '1').toArray)
    case "between" =>
      val path = step.get(1).asText
      val pinned = NdDataset.open(path, new OpenOptions().version(NdDataset.open(path).version))
      val other = step.get(2).asScala.foldLeft(pinned)(derived)
      NdDataset.concat(other, dataset, other)
    case "through" =>
      Serialized.write(step.get(1).asText, dataset)
      Serialized.read(step.get(1).asText).asInstanceOf[NdDataset]
    case "concat" => NdDataset.concat(dataset, NdDataset.open(step.get(1).asText))
    case other => throw new IllegalArgumentException(other)
  }

  private def planned(dataset: NdDataset, request: JsonNode): Batches = {
    var plan = dataset.batches(request.get("batch_size").asInt)
    if (request.has("resume")) plan = plan.resume(request.get("resume").textValue)
    if (request.hasNonNull("seed")) plan = plan.shuffled(request.get("seed").asLong)
    if (request.hasNonNull("window")) plan = plan.window(request.get("window").asInt)
    if (request.hasNonNull("streams")) plan = plan.streams(request.get("streams").asInt)
    if (request.path("drop_last").asBoolean) plan = plan.dropLast()
    if (request.hasNonNull("epoch")) plan = plan.epoch(request.get("epoch").asLong)
    if (request.hasNonNull("start")) plan = plan.start(request.get("start").asLong)
    plan.rank(request.path("rank").asInt, request.path("world_size").asInt(1))
  }

  /** Each batch's row numbers, and its columns if asked. */
  private def batches(dataset: NdDataset, request: JsonNode): Any = {
    val plan = planned(dataset, request)
    val limit = request.path("limit").asInt(Int.MaxValue)
    val all = plan
      .iterator()
      .take(limit)
      .map { batch =>
        val numbers = StdArrays.array1dCopyOf(Places.of(batch))
        if (request.has("values")) Array[Any](numbers, Specs.describe(batch)) else numbers
      }
      .toVector
    assert(all.size == math.min(plan.steps, limit.toLong))
    all.asJava
  }

  private def writeOptions(request: JsonNode): WriteOptions =
    request.fields.asScala.foldLeft(new WriteOptions) { (options, entry) =>
      def each(set: (WriteOptions, String, JsonNode) => WriteOptions) =
        entry.getValue.fields.asScala.foldLeft(options)((o, e) => set(o, e.getKey, e.getValue))
      entry.getKey match {
        case "mode" => options.mode(entry.getValue.asText)
        case "shard_bytes" => options.shardBytes(entry.getValue.asLong)
        case "compression" => options.compression(entry.getValue.asText)
        case "partition_by" => options.partitionBy(entry.getValue.asScala.map(_.asText).toSeq: _*)
        case "schema_mode" => options.schemaMode(entry.getValue.asText)
        case "storage_options" => stored(options, request)(_.storageOption(_, _))
        case "single_writer" => options.singleWriter()
        case "commit_id" => options.commitId(entry.getValue.asText)
        case "replace_where" => filtered(options, entry.getValue)(_.replaceWhere(_, _, _: _*))
        case "if_version" if !entry.getValue.isNull => options.ifVersion(entry.getValue.asLong)
        case "dtypes" => each((o, name, value) => o.dtype(name, value.asText))
        case "layouts" => each((o, name, value) => o.layout(name, value.asText))
        case "shapes" =>
          each((o, name, value) => o.shape(name, value.elements.asScala.map(_.asLong).toSeq: _*))
        case _ => options
      }
    }
}
